/**
 * Returns a function that adds the property `name` to an object, computed when it is read.
 *
 * All such objects share one getter. V8 keeps an object's own getter in the old generation, and with
 * it the job's whole body, until a full collection. That costs more than checking the signature.
 */
export function defineLazyProperty<Name extends string, Value>(name: Name) {
  const compute: unique symbol = Symbol(name);
  function get(this: { [compute]: () => Value }): Value {
    return this[compute]();
  }
  return <Target extends object>(target: Target, value: () => Value) => {
    Object.defineProperty(target, compute, { value });
    Object.defineProperty(target, name, { get, enumerable: true, configurable: true });
    return target as Target & Readonly<Record<Name, Value>>;
  };
}
