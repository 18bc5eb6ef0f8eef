import { hostname } from 'node:os';
import type { Platform } from '../channel/platform.ts';
import { systemClock } from './clock.ts';
import { openEndpoint } from './endpoint.ts';
import { newId } from './ids.ts';

export const nodePlatform: Platform = {
  clock: systemClock,
  get environment() {
    return process.env;
  },
  hostName: hostname(),
  random: Math.random,
  newId,
  open: openEndpoint,
};
