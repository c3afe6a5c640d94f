// Writes the reference of options and the editor's schema, from the declarations as they were last built.

import { execSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { configSchema } from './generate/config-schema.js';
import { optionsPage } from './generate/options-page.js';

writeFileSync('docs/reference/options.md', optionsPage());
writeFileSync('config/schema.json', JSON.stringify(configSchema()));
execSync('npx biome format --write config/schema.json', { stdio: 'inherit' });
