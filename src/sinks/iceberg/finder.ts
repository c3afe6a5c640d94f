import { addFinder } from '../../storage/open.js';

// Whoever imports this can open the store of a table that is in a catalog. The code for it is loaded only then.
addFinder('iceberg', async (location) => new (await import('./catalogs/store.js')).ListedStore(location));
