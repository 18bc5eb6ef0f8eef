export interface Task {
  readonly at: number;
  readonly order: number;
  /** Undefined once it is cancelled. */
  run: (() => void) | undefined;
}

const before = (a: Task, b: Task) => a.at < b.at || (a.at === b.at && a.order < b.order);

/** Virtual time: a heap of tasks, of which those due together run in the order they were added. */
export class Scheduler {
  now = 0;
  readonly #heap: Task[] = [];
  #added = 0;

  at(at: number, run: () => void): Task {
    const task = { at: Math.max(at, this.now), order: this.#added++, run };
    const heap = this.#heap;
    let index = heap.length;
    for (let parent = (index - 1) >> 1; index > 0 && before(task, heap[parent] as Task); parent = (index - 1) >> 1) {
      heap[index] = heap[parent] as Task;
      index = parent;
    }
    heap[index] = task;
    return task;
  }

  /** Runs the next task if it is due by `limit`. Returns whether there was one. */
  step(limit: number): boolean {
    for (let task = this.#heap[0]; task && task.at <= limit; task = this.#heap[0]) {
      this.#removeFirst();
      if (!task.run) continue;
      this.now = task.at;
      task.run();
      return true;
    }
    return false;
  }

  #removeFirst(): void {
    const heap = this.#heap;
    const last = heap.pop() as Task;
    if (heap.length === 0) return;
    let index = 0;
    for (let child = 1; child < heap.length; child = 2 * index + 1) {
      if (child + 1 < heap.length && before(heap[child + 1] as Task, heap[child] as Task)) child++;
      if (!before(heap[child] as Task, last)) break;
      heap[index] = heap[child] as Task;
      index = child;
    }
    heap[index] = last;
  }
}
