import { hostname } from 'node:os';
import type { Platform } from '../channel/platform.ts';
import { systemClock } from '../common/clock.ts';
import { newId } from '../common/ids.ts';
import { isContainerMain } from '../node/container.ts';
import { homeFolder } from '../node/home.ts';
import { stateFolder } from '../node/home-state.ts';
import { answerCalls } from './answering.ts';
import { type FromStack, NodeStack } from './node-stack.ts';

/** Where a real channel runs. */
export function nodePlatform(): Platform {
  return {
    clock: systemClock,
    environment: process.env,
    hostName: hostname(),
    isContainerMain,
    stateFolder: (cluster) => stateFolder(homeFolder(), cluster),
    random: Math.random,
    newId,
    defer: (job) => void setImmediate(job),
    launch(setup, receive, channel) {
      const onCall = answerCalls(channel, (reply) => stack.take(reply));
      const onMessage = (message: FromStack) => ('call' in message ? onCall(message) : receive(message));
      const stack = new NodeStack(setup, onMessage);
      return (command) => stack.take(command);
    },
  };
}
