/** The rescued members of one object, as compact JSON. */
export class Rescued {
  private readonly members: string[] = [];
  private readonly uses = new Map<string, number>();

  /** `reserved` names are added later, by `close`, so the data's own get a suffix. */
  constructor(reserved: string[] = []) {
    for (const name of reserved) this.uses.set(name, 1);
  }

  /** A name that is already here becomes `name#2`, since JSON parsers keep only one of two equal keys. */
  add(name: string, json: string): void {
    let unique = name;
    for (let use = this.uses.get(name) ?? 0; this.uses.has(unique); this.uses.set(name, use)) {
      unique = `${name}#${++use}`;
    }
    this.uses.set(unique, 1);
    this.members.push(`${JSON.stringify(unique)}:${json}`);
  }

  close(last?: string): string {
    return `{${(last ? [...this.members, last] : this.members).join(',')}}`;
  }
}
