import { addServer } from './server.mjs';
import { conformance } from './suite.mjs';

// Nearly every test in tests/e2e runs on bubblewrap.
conformance({ isolation: 'bubblewrap', isThoroughOnly: true, add: (s) => addServer(s, s.host) });
