/// <reference types="node" preserve="true" />
/// <reference lib="esnext.disposable" preserve="true" />
export type { Context } from '../protocols/context.ts';
export type { Counters } from '../protocols/counters.ts';
export type { Down, Up } from '../protocols/events.ts';
export type { Clock } from '../protocols/host.ts';
export { Layer, type LayerClass } from '../protocols/layer.ts';
export type { Cause } from '../protocols/view.ts';
export type { Admin, ForceOptions } from './channel/admin.ts';
export type { DatabasePool } from './channel/database.ts';
export type { DrainOptions, DrainState } from './channel/drain.ts';
export type { ChannelEvents } from './channel/events.ts';
export type { Health } from './channel/health.ts';
export type { Lease } from './channel/lease.ts';
export type { Operator, OperatorCall, OperatorHandler, PastView } from './channel/operator.ts';
export type { ChannelOptions, MulticastOptions } from './channel/options.ts';
export type { CallOptions, Entry, Registry, RegistryChange, Transaction, WriteOptions } from './channel/registry.ts';
export type { SendOptions } from './channel/sender.ts';
export type { Status, StorageStatus } from './channel/status.ts';
export type { Message, Topic } from './channel/topics.ts';
export type { Member, View } from './channel/view.ts';
export { CoterieError, type ErrorCode } from './common/errors.ts';
export type { Logger } from './common/logger.ts';
export type { Term } from './common/term.ts';
export type { WaitOptions } from './common/wait.ts';
export { Channel } from './node-channel.ts';
export { Counter } from './services/counter.ts';
export { CronControl } from './services/cron/control.ts';
export { Cron } from './services/cron/cron.ts';
export type { CronOutcome } from './services/cron/ledger.ts';
export type { CronOptions, CronRun } from './services/cron/options.ts';
export type { CronAttempt, CronRecord, CronStatus } from './services/cron/status.ts';
export { type ElectionEvents, LeaderElection } from './services/election.ts';
export { Lock } from './services/lock/lock.ts';
export type { Hold } from './services/lock/permits.ts';
export { Semaphore, type SemaphoreOptions } from './services/lock/semaphore.ts';
export { type MapChange, type MapWriteOptions, ReplicatedMap } from './services/map/map.ts';
export type { MessageContext, MessageHandler } from './services/processor/attempt.ts';
export { ClusterStore, type ClusterStoreOptions } from './services/processor/cluster-store/store.ts';
export type { RetrySettings } from './services/processor/control.ts';
export { MessageProcessor, type ProcessorEvents, type ProcessorOptions } from './services/processor/processor.ts';
export type { ProcessorSettings } from './services/processor/settings.ts';
export type { Failure as MessageFailure } from './services/processor/state.ts';
export type { ProcessorStatus } from './services/processor/status.ts';
export type {
  ConsumeOptions,
  Delivery,
  MessageStore,
  PutOptions,
  RedriveOptions,
  StoreStatus,
  StoreStatusOptions,
} from './services/processor/store.ts';
export { RemoteError } from './services/remote-error.ts';
export type { CallAllOptions, Reply } from './services/rpc/gather.ts';
export type { CallContext } from './services/rpc/invocation.ts';
export { type Handlers, Rpc, type RpcOptions } from './services/rpc/rpc.ts';
export { Service } from './services/service.ts';
export { type ShardKey, Shards, type ShardsOptions } from './services/shards/shards.ts';
export {
  type ControlOptions,
  listSingletons,
  resignSingleton,
  type SingletonStatus,
  setSingletonPolicy,
} from './services/singleton/control.ts';
export type { SingletonState } from './services/singleton/placement.ts';
export type { Choose, Policy, PolicyOption } from './services/singleton/policy.ts';
export type { SingletonKind } from './services/singleton/records.ts';
export { Singleton, type SingletonEvents, type SingletonOptions } from './services/singleton/singleton.ts';
export type { StateOptions } from './services/state/replica.ts';
export { ReplicatedState, type StateEvents } from './services/state/state.ts';
export type { VolatileOptions } from './services/volatile.ts';
