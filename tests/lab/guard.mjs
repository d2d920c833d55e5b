import { requireLab } from './places.mjs';

requireLab();
