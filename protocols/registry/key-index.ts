/** All up to the last slash. */
const folderOf = (key: string) => key.slice(0, key.lastIndexOf('/') + 1);
/** All up to the second slash, which for a service is its kind and name. Empty if there is none. */
const areaOf = (key: string) => key.slice(0, key.indexOf('/', key.indexOf('/') + 1) + 1);

/** Keys by area and then by folder, so that listing one service's does not walk the others'. */
export class KeyIndex {
  private readonly areas = new Map<string, Map<string, Set<string>>>();

  /** In their order. */
  startingWith(prefix: string): string[] {
    const keys: string[] = [];
    const area = areaOf(prefix);
    for (const folders of area ? [this.areas.get(area) ?? []] : this.areas.values()) {
      for (const [folder, inFolder] of folders) {
        if (!folder.startsWith(prefix) && !prefix.startsWith(folder)) continue;
        for (const key of inFolder) if (key.startsWith(prefix)) keys.push(key);
      }
    }
    return keys.sort();
  }

  set(key: string, present: boolean): void {
    const [area, name] = [areaOf(key), folderOf(key)];
    const folders = this.areas.get(area) ?? new Map<string, Set<string>>();
    const folder = folders.get(name) ?? new Set();
    if (present) folder.add(key);
    else folder.delete(key);
    if (folder.size > 0) folders.set(name, folder);
    else folders.delete(name);
    if (folders.size > 0) this.areas.set(area, folders);
    else this.areas.delete(area);
  }
}
