/**
 * The value that `create` gave when this process first asked for `name`. A module's own variable would not do:
 * Pi's loader may run a module again, and two installs of this package may be loaded.
 */
export function onePerProcess<T>(name: string, create: () => T): T {
  const key = Symbol.for(`pi-native-subagents.${name}`);
  if (!Reflect.has(globalThis, key)) Reflect.set(globalThis, key, create());
  return Reflect.get(globalThis, key);
}
