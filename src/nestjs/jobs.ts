import type { DiscoveryService, MetadataScanner } from '@nestjs/core';
import { type CronOptions as NestCronOptions, ScheduleModule, SchedulerRegistry } from '@nestjs/schedule';
import { CoterieError } from '../common/errors.ts';
import { invalid } from '../common/options.ts';
import type { Cron } from '../services/cron/cron.ts';
import type { CronOptions } from '../services/cron/options.ts';
import type { AnyChannel } from '../services/service.ts';
import { type NestJob, Takeover } from './takeover.ts';

/** Where `@Cron()` leaves its arguments. @nestjs/schedule does not export this. */
const CRON_METADATA = 'SCHEDULE_CRON_OPTIONS';

/** By the name of the job. `false` leaves it to Nest. */
export type JobOptions = Readonly<Record<string, CronOptions | false>>;

/** A method with `@Cron()`. */
interface Method {
  /** The same on every replica. Nest's own name for an unnamed job is random. */
  readonly name: string;
  readonly declared: NestCronOptions & { readonly cronTime: unknown };
  call(): unknown;
}

/** The application's `@Cron()` methods, as jobs of the cluster. */
export class ClusterJobs {
  readonly #channel: AnyChannel;
  readonly #options: JobOptions;
  readonly #discovery: DiscoveryService;
  readonly #scanner: MetadataScanner;
  readonly #takeovers = new Map<string, Takeover>();

  /** @internal */
  constructor(channel: AnyChannel, options: JobOptions, discovery: DiscoveryService, scanner: MetadataScanner) {
    this.#channel = channel;
    this.#options = options;
    this.#discovery = discovery;
    this.#scanner = scanner;
  }

  /** The job with this name, which for an unnamed one is `Class.method`. Undefined while it is stopped on this replica. */
  get(name: string): Cron | undefined {
    return this.#takeovers.get(name)?.cron;
  }

  /** @internal */
  onModuleInit(): void {
    const methods = this.#findMethods();
    const unknown = Object.keys(this.#options).find((name) => !methods.some((method) => method.name === name));
    if (unknown !== undefined) {
      const names = methods.map(({ name }) => name).join(', ') || 'none';
      throw invalid(`The option jobs names ${unknown}, which is no @Cron() method. There are: ${names}`);
    }
    // Nest's timer calls a method at once if its tick passes while the timer is being set, and no ledger would know.
    for (const { name, declared } of methods) if (this.#optionsOf(name) !== false) declared.threshold = 0;
    const scheduling = this.#discovery.getProviders().filter(({ host }) => host?.metatype === ScheduleModule);
    for (const { instance: mounter, host } of scheduling) {
      const registry: SchedulerRegistry | undefined =
        host?.getProviderByKey<SchedulerRegistry>(SchedulerRegistry)?.instance;
      const mount = mounter?.onApplicationBootstrap?.bind(mounter);
      if (!mount || !registry) continue;
      // Nest makes and starts its jobs in this hook. They are taken over in the same turn, before any can fire.
      mounter.onApplicationBootstrap = () => {
        const added = new Set(registry.getCronJobs().keys());
        mount();
        const mounted = [...registry.getCronJobs()].filter(([key]) => !added.has(key));
        this.#takeOver(mounted, methods);
      };
    }
  }

  /** @internal */
  async onModuleDestroy(): Promise<void> {
    await Promise.all([...this.#takeovers.values()].map((takeover) => takeover.stop()));
  }

  #takeOver(mounted: [string, NestJob][], methods: readonly Method[]): void {
    const unnamed = methods.filter(({ declared }) => !declared.name);
    for (const [key, job] of mounted) {
      const method = methods.find(({ declared }) => declared.name === key) ?? unnamed.shift();
      if (!method || method.declared.cronTime?.valueOf() !== job.cronTime.source.valueOf()) {
        throw new CoterieError('INTERNAL', `CoterieModule cannot tell which method is the cron job ${key}`);
      }
      const { name, declared, call } = method;
      const options = this.#optionsOf(name);
      if (options === false) continue;
      if (this.#takeovers.has(name)) {
        // A second ScheduleModule mounts every job again.
        void job.stop();
        job.start = () => {};
      } else {
        const setup = { channel: this.#channel, name, call, options, statedZone: declared.timeZone };
        this.#takeovers.set(name, new Takeover(job, setup));
      }
    }
  }

  #optionsOf(name: string): CronOptions | false | undefined {
    return Object.hasOwn(this.#options, name) ? this.#options[name] : undefined;
  }

  /** In the order in which Nest finds them. */
  #findMethods(): Method[] {
    const methods: Method[] = [];
    const counts = new Map<string, number>();
    for (const wrapper of [...this.#discovery.getControllers(), ...this.#discovery.getProviders()]) {
      const { instance } = wrapper;
      const prototype = instance && Object.getPrototypeOf(instance);
      if (wrapper.isAlias || !prototype || !wrapper.isDependencyTreeStatic()) continue;
      for (const key of this.#scanner.getAllMethodNames(prototype)) {
        const declared = typeof instance[key] === 'function' && Reflect.getMetadata(CRON_METADATA, instance[key]);
        if (!declared) continue;
        const name = declared.name || `${instance.constructor.name}.${key}`;
        // A class that two modules provide has two instances, and Nest runs the method of each.
        const count = (counts.get(name) ?? 0) + 1;
        counts.set(name, count);
        methods.push({ name: count > 1 ? `${name}.${count}` : name, declared, call: () => instance[key]() });
      }
    }
    return methods;
  }
}
