/** Returns a deterministic pseudorandom number generator (mulberry32) for `seed`. */
export function createSeededRandom(seed) {
  let state = seed >>> 0;
  const nextRandom = () => {
    state = (state + 0x6d2b79f5) >>> 0;
    let mixedBits = Math.imul(state ^ (state >>> 15), state | 1);
    mixedBits ^= mixedBits + Math.imul(mixedBits ^ (mixedBits >>> 7), mixedBits | 61);
    return ((mixedBits ^ (mixedBits >>> 14)) >>> 0) / 2 ** 32;
  };
  const nextInt = (limit) => Math.floor(nextRandom() * limit);
  return {
    next: nextRandom,
    nextInt,
    pick: (items) => items[nextInt(items.length)],
    nextBoolean: (probability) => nextRandom() < probability,
  };
}
