// Classes are judged by their prototypes and not by `instanceof`, which is false for an object from another realm.

/** The built-in class that an object extends, or why its fields do not hold all of its state. */
export type Ancestry = { readonly builtIn: string; readonly direct: boolean } | { readonly fault: string };

const known = new WeakMap<object, Ancestry>();

/** The ancestry of the objects that have this prototype. */
export function ancestryOf(prototype: object | null): Ancestry {
  if (prototype === null) return { builtIn: 'Object', direct: true };
  const ancestry = known.get(prototype) ?? examine(prototype);
  known.set(prototype, ancestry);
  return ancestry;
}

function examine(prototype: object): Ancestry {
  const own = Object.getOwnPropertyDescriptors(prototype);
  const maker: unknown = Object.getOwnPropertyDescriptor(prototype, 'constructor')?.value;
  const source = typeof maker === 'function' ? Function.prototype.toString.call(maker) : '';
  if (/^function \w+\(\) \{\s*\[native code\]/.test(source))
    return { builtIn: (maker as () => void).name, direct: true };
  if (Object.hasOwn(own, 'toJSON')) return { fault: 'would arrive as another type. Call its toJSON() first' };
  const hidesState =
    // Only a class's source shows its private fields.
    /\.#[\p{ID_Start}_$]/u.test(source) ||
    [Symbol.iterator, Symbol.asyncIterator, Symbol.toStringTag, 'then'].some((key) => Object.hasOwn(own, key)) ||
    Object.entries(own).some(
      ([key, { get, enumerable, value }]) => get || (enumerable && typeof value !== 'function' && key !== 'name'),
    );
  if (hidesState) return { fault: 'is more than its fields. Copy what is needed into a plain object' };
  const parent = ancestryOf(Object.getPrototypeOf(prototype));
  return 'fault' in parent ? parent : { builtIn: parent.builtIn, direct: false };
}
