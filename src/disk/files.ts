/** Called once, when an operation has ended. */
export type Done<Result = void> = (error?: unknown, result?: Result) => void;

/**
 * The files under one folder, on a real or a simulated disk. Names have slashes, and `.` is the folder itself.
 * A change may be lost or torn by a crash until its file, or the folder that has its name, is synced.
 */
export interface Files {
  /** Makes an empty file. */
  create(name: string, done: Done): void;
  write(name: string, position: number, bytes: Uint8Array, done: Done): void;
  truncate(name: string, length: number, done: Done): void;
  sync(name: string, done: Done): void;
  rename(from: string, to: string, done: Done): void;
  /** Gives a file a second name. */
  link(from: string, to: string, done: Done): void;
  /** The file need not exist. */
  remove(name: string, done: Done): void;
  /** Makes a folder and its parents, durably. It may exist. */
  makeFolder(folder: string, done: Done): void;
  syncFolder(folder: string, done: Done): void;
  /** The names in a folder, which need not exist. */
  list(folder: string, done: Done<string[]>): void;
  /** Reads a file that has been synced. Gives fewer bytes at its end, and undefined if there is no file. */
  readAt(name: string, position: number, length: number, done: Done<Uint8Array | undefined>): void;
  /** The room that is left on the disk. */
  freeBytes(done: Done<number>): void;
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
