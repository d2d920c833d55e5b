/**
 * Whether somebody is watching the agent, and so can see that it has finished and give it more to do. The only
 * evidence of that is that the user has opened the agent's own terminal UI.
 */
export const isWatched = ({ interactive }: { interactive: boolean }): boolean => interactive;
