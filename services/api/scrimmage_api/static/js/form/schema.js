// Read a job's fields from the API's own schema, so that the form never falls behind it.

const TYPES = ["integer", "number", "string", "boolean", "array", "object"];

/** Each field under `schema`, as `{path, type, default, description, enum, ...}`. */
export function fieldsOf(schema, definitions, prefix = "", within = []) {
  return Object.entries(schema?.properties ?? {}).flatMap(([name, property]) => {
    const field = resolve(property, definitions);
    // A schema may hold itself, as a grader's does.
    if (within.includes(field.properties)) return [];
    if (field.properties)
      return fieldsOf(field, definitions, `${prefix}${name}.`, [...within, field.properties]);
    return [
      { ...field, type: TYPES.includes(field.type) ? field.type : "any", path: prefix + name },
    ];
  });
}

/** Of several types, the one that can say the most. */
function resolve(property, definitions) {
  const choices = (property.anyOf ?? [property])
    .filter((each) => each.type !== "null")
    .map((each) => ({ ...definitions?.[each.$ref?.split("/").at(-1)], ...each }));
  const ofType = (type) => choices.find((each) => each.type === type);
  const richest = choices.find((each) => each.properties) ?? ofType("array");
  return {
    ...(richest ?? (choices.length === 1 && choices[0])),
    takesText: Boolean(ofType("string")),
    default: property.default,
    description: property.description,
  };
}
