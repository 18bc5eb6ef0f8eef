/// <reference types="node" preserve="true" />
/// <reference lib="esnext.disposable" preserve="true" />
export type * from './checkers/history.ts';
export { checkers, violations } from './checkers/index.ts';
export { type TemporaryHome, temporaryHome } from './home.ts';
export type { LinkFaults } from './link.ts';
export type { NetworkFaults, SimulatedPacket } from './network.ts';
export type { ClockFaults } from './process.ts';
export type { Random } from './random.ts';
export { Simulation, type SimulationOptions } from './simulation.ts';
