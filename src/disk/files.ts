export type Done = (error?: unknown) => void;

/** The files of one folder. A change may be lost or torn by a crash until its file, or the folder, is synced. */
export interface Files {
  /** Makes an empty file. */
  create(name: string, done: Done): void;
  write(name: string, position: number, bytes: Uint8Array, done: Done): void;
  truncate(name: string, length: number, done: Done): void;
  sync(name: string, done: Done): void;
  rename(from: string, to: string, done: Done): void;
  /** The file need not exist. */
  remove(name: string, done: Done): void;
  syncFolder(done: Done): void;
  /** Calls back once the current turn is over. */
  soon(callback: () => void): void;
}

/** File operations, one after another. Unlike an async function, a task can run on virtual time. */
export type Task<Result = void> = Generator<(done: Done) => void, Result, void>;

export interface Supervisor {
  /** Once true, no further operation starts. */
  stopped(): boolean;
  fail(error: unknown): void;
}

export function run<Result>(task: Task<Result>, supervisor: Supervisor, finish: (result: Result) => void): void {
  const resume: Done = (error) => {
    if (supervisor.stopped()) return;
    if (error) return supervisor.fail(error);
    let next: ReturnType<typeof task.next>;
    try {
      next = task.next();
    } catch (thrown) {
      return supervisor.fail(thrown);
    }
    if (next.done) finish(next.value);
    else next.value(resume);
  };
  resume();
}
