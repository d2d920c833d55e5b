/** The vendors whose model APIs Lidhop can meter. Each has a folder in electron/models/, and a line in its registry.ts. */
export const MODEL_PROVIDER_TITLES = { anthropic: 'Anthropic', openai: 'OpenAI' };

/** Also the vendor's name in the price table, and at Docker's secret store. */
export type ModelProviderName = keyof typeof MODEL_PROVIDER_TITLES;
