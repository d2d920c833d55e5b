// The fronts (app/, cli/, main/) reach the guard only through this file.

// Running the guard
export { type AppPowers, type RunningGuard, startGuard, stillArmed } from './service';
export { standIn } from './stand-in';

// Testing what this laptop does when its lid closes
export { testLid } from './lid-test';
