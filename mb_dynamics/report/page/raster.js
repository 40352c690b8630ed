// A z-buffer rasterizer. It needs no WebGL, which remote desktops and restricted browsers often
// lack.

class Raster {
  constructor(width, height) {
    Object.assign(this, { width, height, image: new ImageData(width, height) });
    this.pixels = new Uint32Array(this.image.data.buffer);
    this.nearness = new Float32Array(width * height);
  }

  clear() {
    this.pixels.fill(0);
    this.nearness.fill(-Infinity);
  }

  /** `corners` holds x, y and nearness of three points, in pixels; `color` is 0xAABBGGRR. */
  fill(corners, color) {
    const { width, height, pixels, nearness } = this;
    let a = 0, b = 3, c = 6;
    if (corners[a + 1] > corners[b + 1]) [a, b] = [b, a];
    if (corners[b + 1] > corners[c + 1]) [b, c] = [c, b];
    if (corners[a + 1] > corners[b + 1]) [a, b] = [b, a];
    const x = corners[a], y = corners[a + 1], z = corners[a + 2];
    const bx = corners[b] - x, by = corners[b + 1] - y, bz = corners[b + 2] - z;
    const cx = corners[c] - x, cy = corners[c + 1] - y, cz = corners[c + 2] - z;
    const area = bx * cy - cx * by;
    if (Math.abs(area) < 1e-9) return;
    const perColumn = (bz * cy - cz * by) / area, perRow = (bx * cz - cx * bz) / area;
    const lastRow = Math.min(Math.ceil(y + cy), height);
    for (let row = Math.max(Math.ceil(y), 0); row < lastRow; row++) {
      const down = row - y;
      const long = x + (cx * down) / cy;
      const short = down < by ? x + (bx * down) / by : x + bx + ((cx - bx) * (down - by)) / (cy - by);
      const first = Math.max(Math.ceil(Math.min(long, short)), 0);
      const last = row * width + Math.min(Math.ceil(Math.max(long, short)), width);
      let near = z + perRow * down + perColumn * (first - x);
      for (let pixel = row * width + first; pixel < last; pixel++, near += perColumn) {
        if (near > nearness[pixel]) {
          nearness[pixel] = near;
          pixels[pixel] = color;
        }
      }
    }
  }
}
