import { addServer } from './server.mjs';
import { conformance } from './suite.mjs';

conformance({ isolation: 'bubblewrap', add: (s) => addServer(s, s.host) });
