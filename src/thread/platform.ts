import { hostname } from 'node:os';
import type { Setup } from '../channel/boundary.ts';
import type { Platform } from '../channel/platform.ts';
import { defer, systemClock, threadNow } from '../common/clock.ts';
import { newId } from '../common/ids.ts';
import { isContainerMain } from '../node/container.ts';
import { homeFolder } from '../node/home.ts';
import { stateFolder } from '../node/home-state.ts';
import { answerCalls } from './answering.ts';
import { launchOnThread, prepareThread } from './cluster-thread.ts';
import { type FromStack, NodeStack, type ToStack } from './node-stack.ts';

/** Where a real channel runs. */
export function nodePlatform(): Platform {
  return {
    clock: systemClock,
    environment: process.env,
    hostName: hostname(),
    isContainerMain,
    stateFolder: (cluster) => stateFolder(homeFolder(), cluster),
    stopwatch: threadNow,
    random: Math.random,
    newId,
    defer,
    prepare: ({ thread }) => thread && prepareThread(),
    launch(setup, receive, channel) {
      const onCall = answerCalls(channel, (reply) => post(reply));
      const onMessage = (message: FromStack) => ('call' in message ? onCall(message) : receive(message));
      const post = (setup.config.thread ? launchOnThread : launchHere)(setup, onMessage);
      return post;
    },
  };
}

function launchHere(setup: Setup, receive: (message: FromStack) => void): (message: ToStack) => void {
  const stack = new NodeStack(setup, receive);
  return (message) => stack.take(message);
}
