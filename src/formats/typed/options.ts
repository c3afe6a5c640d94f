export const typedOptions = {};
