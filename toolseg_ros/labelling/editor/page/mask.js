// A mask as one value for each pixel. painting.py is the other half.
// Strokes are made here, not on a canvas, which would blend the values at their edges.

export const BACKGROUND = 0;
export const INSTRUMENT = 1;

/** The colours are far from any tissue's. */
export const PAINTS = [
  { name: "Instrument", value: INSTRUMENT, colour: [84, 232, 96] },
  { name: "Shaft", value: 85, colour: [112, 128, 255] },
  { name: "Wrist", value: 170, colour: [255, 205, 56] },
  { name: "Jaws", value: 255, colour: [0, 232, 255] },
  { name: "Ignore", value: 2, colour: [176, 180, 190] },
];

export class Mask {
  constructor(width, height, runs = []) {
    Object.assign(this, { width, height, values: new Uint8Array(width * height) });
    for (let i = 0, at = 0; i < runs.length; at += runs[i + 1], i += 2) {
      if (runs[i]) this.values.fill(runs[i], at, at + runs[i + 1]);
    }
  }

  /** All of it, as [left, top, right, bottom]. */
  get area() {
    return [0, 0, this.width, this.height];
  }

  /** A value, how many pixels in reading order have it, the next value, and so on. */
  runs() {
    const { values } = this;
    const runs = [];
    for (let start = 0, end = 0; start < values.length; start = end) {
      while (end < values.length && values[end] === values[start]) end++;
      runs.push(values[start], end - start);
    }
    return runs;
  }

  /** Pass the pixels within `radius` of a line through `rule`, and return the area around them. */
  stroke([x0, y0], [x1, y1], radius, rule) {
    const reach = Math.max(radius, Math.SQRT1_2); // The smallest brush must not miss every pixel.
    const area = [
      Math.max(Math.floor(Math.min(x0, x1) - reach), 0),
      Math.max(Math.floor(Math.min(y0, y1) - reach), 0),
      Math.min(Math.ceil(Math.max(x0, x1) + reach), this.width),
      Math.min(Math.ceil(Math.max(y0, y1) + reach), this.height),
    ];
    const [dx, dy] = [x1 - x0, y1 - y0];
    const length = dx * dx + dy * dy || 1;
    for (let y = area[1]; y < area[3]; y++) {
      for (let x = area[0]; x < area[2]; x++) {
        const across = x + 0.5 - x0;
        const down = y + 0.5 - y0;
        const along = Math.min(Math.max((across * dx + down * dy) / length, 0), 1);
        if ((across - along * dx) ** 2 + (down - along * dy) ** 2 <= reach * reach) {
          const at = y * this.width + x;
          this.values[at] = rule(this.values[at]);
        }
      }
    }
    return area;
  }

  /** Pass the pixels that `region` marks through `rule`. */
  fill(region, rule) {
    const { values } = this;
    for (let at = 0; at < values.length; at++) {
      if (region.values[at]) values[at] = rule(values[at]);
    }
  }

  /** Go from one state to another where the two differ, and leave the other pixels alone. */
  patch(fromRuns, toRuns) {
    const [from, to] = [fromRuns, toRuns].map((runs) => new Mask(this.width, this.height, runs));
    for (let at = 0; at < to.values.length; at++) {
      if (from.values[at] !== to.values[at]) this.values[at] = to.values[at];
    }
  }
}
