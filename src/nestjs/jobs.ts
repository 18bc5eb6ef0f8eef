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
    const scheduling = this.#discovery.getProviders().filter(({ host }) => host?.metatype === ScheduleModule);
    for (const { instance: mounter, host } of scheduling) {
      const registry: SchedulerRegistry | undefined =
        host?.getProviderByKey<SchedulerRegistry>(SchedulerRegistry)?.instance;
      const mount = mounter?.onApplicationBootstrap?.bind(mounter);
      if (!mount || !registry) continue;
      // Nest makes its jobs in this hook. They are taken over in the same turn.
      mounter.onApplicationBootstrap = () => {
        const added = new Set(registry.getCronJobs().keys());
        const heldBack = mountUnstarted(methods, mount);
        const mounted = [...registry.getCronJobs()].filter(([key]) => !added.has(key));
        for (const [job, method] of pair(mounted, methods)) {
          this.#takeOver(job, method);
          if (heldBack.has(method.declared)) job.start();
        }
      };
    }
  }

  /** @internal */
  async onModuleDestroy(): Promise<void> {
    await Promise.all([...this.#takeovers.values()].map((takeover) => takeover.stop()));
  }

  #takeOver(job: NestJob, { name, declared, call }: Method): void {
    const options = this.#optionsOf(name);
    if (options === false) return;
    if (this.#takeovers.has(name)) {
      // A second ScheduleModule mounts every job again.
      void job.stop();
      job.start = () => {};
    } else {
      const setup = { channel: this.#channel, name, call, options, statedZone: declared.timeZone };
      this.#takeovers.set(name, new Takeover(job, setup));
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

/**
 * Returns the declarations of the jobs that Nest would have started. If a tick passes while its timer is being set,
 * that calls the method at once, and no ledger would know.
 */
function mountUnstarted(methods: readonly Method[], mount: () => void): Set<Method['declared']> {
  const all = methods.map(({ declared }) => declared);
  const heldBack = new Set(all.filter(({ disabled, initialDelay }) => !disabled && !initialDelay));
  for (const declared of heldBack) declared.disabled = true;
  try {
    mount();
  } finally {
    for (const declared of heldBack) declared.disabled = false;
  }
  return heldBack;
}

/** Nest's keys for unnamed jobs are random, so those go by their order. */
function pair(mounted: [string, NestJob][], methods: readonly Method[]): [NestJob, Method][] {
  const unnamed = methods.filter(({ declared }) => !declared.name);
  return mounted.map(([key, job]) => {
    const method = methods.find(({ declared }) => declared.name === key) ?? unnamed.shift();
    if (!method || method.declared.cronTime?.valueOf() !== job.cronTime.source.valueOf()) {
      throw new CoterieError('INTERNAL', `CoterieModule cannot tell which method is the cron job ${key}`);
    }
    return [job, method];
  });
}
