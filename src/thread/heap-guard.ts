import { constants, type NodeGCPerformanceDetail, PerformanceObserver } from 'node:perf_hooks';
import { getHeapStatistics } from 'node:v8';
import { resourceLimits } from 'node:worker_threads';

const MIB = 2 ** 20;
/** V8 collects again halfway to the limit at the latest, so a heap that grows is seen above this before it is full. */
const FULL_SHARE = 0.75;

/**
 * Calls back once, when what this thread keeps alive comes near the limit that `--max-old-space-size` sets. At the limit
 * itself V8 ends the thread, and lets it run nothing first.
 */
export function guardHeap(onFull: (why: string) => void): void {
  const observer = new PerformanceObserver((list) => {
    // Only after a full collection is the heap's size not mostly garbage.
    const kinds = list.getEntries().map((entry) => (entry.toJSON().detail as NodeGCPerformanceDetail).kind);
    if (!kinds.includes(constants.NODE_PERFORMANCE_GC_MAJOR)) return;
    const heap = getHeapStatistics();
    const usedMib = Math.round(heap.used_heap_size / MIB);
    const limitMib = Math.round(heap.heap_size_limit / MIB - (resourceLimits.maxYoungGenerationSizeMb ?? 0));
    if (usedMib < FULL_SHARE * limitMib) return;
    observer.disconnect();
    onFull(`is running out of heap, with ${usedMib} of ${limitMib} MiB in use. Raise --max-old-space-size`);
  });
  observer.observe({ entryTypes: ['gc'] });
}
