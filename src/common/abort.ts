const listenersOf = new WeakMap<AbortSignal, Set<() => void>>();

function dispatch(this: AbortSignal): void {
  for (const listener of listenersOf.get(this) ?? []) listener();
  listenersOf.delete(this);
}

/**
 * Calls `listener`, which must not throw, when the signal fires. Returns a function that undoes this. Node walks all
 * of a signal's listeners to add or remove one, and a lease's signal may have thousands, so ours share one.
 */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  const listeners = listenersOf.get(signal) ?? new Set();
  if (listeners.size === 0) {
    listenersOf.set(signal, listeners);
    signal.addEventListener('abort', dispatch);
  }
  listeners.add(listener);
  return () => {
    if (!listeners.delete(listener) || listeners.size > 0) return;
    listenersOf.delete(signal);
    signal.removeEventListener('abort', dispatch);
  };
}
