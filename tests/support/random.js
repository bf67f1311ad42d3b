/** Random choices that are the same for the same seed. */
export function seeded(seed) {
  let state = seed * 7919;
  const below = (limit) => {
    state = (state * 48_271) % 2_147_483_647;
    return state % limit;
  };
  return { below, pick: (choices) => choices[below(choices.length)] };
}
