import { stringify } from 'yaml';
import { PRESET_NAMES, PRESETS, presetOptions } from '../config/presets.js';
import { ConfigError } from '../errors.js';
import { print, printTable } from './text.js';

export function presets(name: string | undefined, { json }: { json?: boolean }): Promise<void> {
  const { data, error } = presetOptions.safeParse({ preset: name });
  if (error) throw new ConfigError(`NAME: ${error.issues[0].message}.`);
  if (data.preset) {
    const { about, options } = PRESETS[data.preset];
    return print(json ? `${JSON.stringify(options)}\n` : `# ${about}.\n${stringify({ options }, { lineWidth: 110 })}`);
  }
  const all = PRESET_NAMES.map((preset) => ({ preset, about: PRESETS[preset].about }));
  return json ? print(`${JSON.stringify(all)}\n`) : printTable(['preset', 'about'], all.map(Object.values));
}
