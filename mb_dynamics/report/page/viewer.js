// The 3D animation. A pose is a 3×4 matrix, row after row; the scene's z axis points up.

const SHADOW = 0x16302418;
// Frames further apart (in rad or robot sizes) are not interpolated, as loops would open.
const LONGEST_BLEND = 0.2;

function decoded(text) {
  return new Float32Array(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
}

function composed(outer, inner) {
  const pose = new Float64Array(12);
  for (let row = 0; row < 12; row += 4) {
    for (let column = 0; column < 4; column++) {
      for (let k = 0; k < 3; k++) pose[row + column] += outer[row + k] * inner[4 * k + column];
    }
    pose[row + 3] += outer[row + 3];
  }
  return pose;
}

/** Transforms `count` points, starting at `points[first]`, by `pose` into `result`. */
function place(pose, points, first = 0, count = 1, result = []) {
  for (let at = 0; at < 3 * count; at += 3) {
    const x = points[first + at], y = points[first + at + 1], z = points[first + at + 2];
    result[at] = pose[0] * x + pose[1] * y + pose[2] * z + pose[3];
    result[at + 1] = pose[4] * x + pose[5] * y + pose[6] * z + pose[7];
    result[at + 2] = pose[8] * x + pose[9] * y + pose[10] * z + pose[11];
  }
  return result;
}

class Viewer {
  constructor(element, scene, clock) {
    Object.assign(this, { scene, clock, canvas: element.querySelector("canvas") });
    this.positions = decoded(scene.positions);
    const unpacked = (part) => ({ ...part, triangles: decoded(part.triangles) });
    this.parts = scene.parts.map(unpacked);
    this.look(scene.view);
    this.listen(element);
    clock.watch(() => this.isVisible && this.redraw());
    new ResizeObserver(() => this.redraw()).observe(this.canvas);
    new IntersectionObserver((entries) => {
      this.isVisible = entries.at(-1).isIntersecting;
      this.redraw();
    }).observe(this.canvas);
  }

  look([azimuth, elevation]) {
    Object.assign(this, { azimuth, elevation, zoom: 1, shift: [0, 0] });
  }

  listen(element) {
    const { canvas } = this;
    const actions = {
      Front: () => this.look([-90, 0]),
      Side: () => this.look([0, 0]),
      Top: () => this.look([-90, 90]),
      Reset: () => this.look(this.scene.view),
      "+": () => (this.zoom *= 1.25),
      "−": () => (this.zoom /= 1.25),
    };
    for (const button of element.querySelectorAll("button")) {
      button.onclick = () => {
        actions[button.textContent]();
        this.redraw();
      };
    }
    let last;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      last = event;
    };
    canvas.onpointermove = (event) => {
      if (!canvas.hasPointerCapture(event.pointerId)) return;
      const right = event.clientX - last.clientX, down = event.clientY - last.clientY;
      last = event;
      if (event.shiftKey) {
        this.shift = [this.shift[0] + right, this.shift[1] + down];
      } else {
        this.azimuth = ((((this.azimuth - 0.4 * right + 180) % 360) + 360) % 360) - 180;
        this.elevation = Math.min(Math.max(this.elevation + 0.4 * down, -90), 90);
      }
      this.redraw();
    };
    // A bare wheel scrolls the page. A pinch on a touchpad arrives as a wheel with Ctrl.
    canvas.onwheel = (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      this.zoom *= Math.exp(-0.01 * Math.min(Math.max(event.deltaY, -20), 20));
      this.redraw();
    };
  }

  redraw() {
    this.request ??= requestAnimationFrame(() => {
      this.request = null;
      this.draw();
    });
  }

  jointsAt(time) {
    const { times, joints } = this.scene;
    const frame = (row) => this.positions.subarray(row * joints.length, (row + 1) * joints.length);
    const row = indexBefore(times, time), next = Math.min(row + 1, times.length - 1);
    const before = frame(row), after = frame(next);
    const fraction = (time - times[row]) / (times[next] - times[row] || Infinity);
    const isFar = joints.some((joint, j) => Math.abs(after[j] - before[j]) > LONGEST_BLEND * joint.scale);
    const blend = isFar ? Math.round(fraction) : fraction;
    return before.map((position, j) => position + blend * (after[j] - position));
  }

  /** The pose of each body. Joints turn about, or slide along, their own z; the root is last. */
  posesAt(time) {
    const { joints, order, root } = this.scene;
    const positions = this.jointsAt(time), poses = { [joints.length]: root };
    for (const index of order) {
      const { parent, mount, slides } = joints[index];
      const [angle, travel] = slides ? [0, positions[index]] : [positions[index], 0];
      const cos = Math.cos(angle), sin = Math.sin(angle);
      const moved = [cos, -sin, 0, 0, sin, cos, 0, 0, 0, 0, 1, travel];
      poses[index] = composed(composed(poses[parent], mount), moved);
    }
    return poses;
  }

  /** The transform from the scene to pixels: right, down, and towards the viewer. */
  camera(width, height, density) {
    const [wide, tall] = this.scene.extent;
    const scale = 0.86 * this.zoom * Math.min(width / wide, height / tall);
    const [turn, tilt] = [this.azimuth, this.elevation].map((angle) => (angle * Math.PI) / 180);
    const right = [-Math.sin(turn), Math.cos(turn), 0];
    const down = [Math.sin(tilt) * right[1], -Math.sin(tilt) * right[0], -Math.cos(tilt)];
    const near = [Math.cos(tilt) * right[1], -Math.cos(tilt) * right[0], Math.sin(tilt)];
    const middle = [width / 2 + density * this.shift[0], height / 2 + density * this.shift[1], 0];
    return [right, down, near].flatMap((axis, k) => [...axis.map((x) => scale * x), middle[k]]);
  }

  draw() {
    const { canvas } = this;
    // Supersampling, for anti-aliasing.
    const density = Math.max(devicePixelRatio, 2);
    const width = Math.round(density * canvas.clientWidth);
    const height = Math.round(density * canvas.clientHeight);
    if (!width || !height) return;
    if (this.raster?.width !== width || this.raster.height !== height) {
      this.raster = new Raster(width, height);
      Object.assign(canvas, { width, height });
    }
    const camera = this.camera(width, height, density);
    this.drawBodies(camera);
    const pen = canvas.getContext("2d");
    pen.putImageData(this.raster.image, 0, 0);
    pen.globalCompositeOperation = "destination-over";
    this.drawFloor(pen, camera, density);
    pen.globalCompositeOperation = "source-over";
    this.drawAxes(pen, camera, density);
    document.getElementById("angles").textContent =
      `grid ${this.scene.grid_step} m · view ${Math.round(this.azimuth)},${Math.round(this.elevation)}`;
  }

  drawBodies(camera) {
    const { raster } = this;
    const { light, ambient, floor } = this.scene;
    const poses = this.posesAt(this.clock.time), p = new Float64Array(9);
    const ontoFloor = composed(camera, [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, floor]);
    raster.clear();
    for (const { body, color, triangles } of this.parts) {
      const seen = composed(camera, poses[body]), shadow = composed(ontoFloor, poses[body]);
      for (let first = 0; first < triangles.length; first += 9) {
        if (this.elevation > 0) raster.fill(place(shadow, triangles, first, 3, p), SHADOW);
        place(seen, triangles, first, 3, p);
        const ux = p[3] - p[0], uy = p[4] - p[1], uz = p[5] - p[2];
        const vx = p[6] - p[0], vy = p[7] - p[1], vz = p[8] - p[2];
        const nx = uy * vz - uz * vy, ny = uz * vx - ux * vz, nz = ux * vy - uy * vx;
        const length = Math.sign(nz) * Math.sqrt(nx * nx + ny * ny + nz * nz);
        const facing = Math.max((nx * light[0] + ny * light[1] + nz * light[2]) / length, 0);
        const shade = ambient + (1 - ambient) * facing;
        const red = shade * color[0], green = shade * color[1], blue = shade * color[2];
        raster.fill(p, (255 << 24) | (blue << 16) | (green << 8) | red);
      }
    }
  }

  drawFloor(pen, camera, density) {
    Object.assign(pen, { strokeStyle: "#d3dae1", lineWidth: 0.8 * density });
    pen.beginPath();
    for (const [from, to] of this.scene.grid) {
      pen.moveTo(...place(camera, from));
      pen.lineTo(...place(camera, to));
    }
    pen.stroke();
  }

  /** The root link's axes, in the corner. */
  drawAxes(pen, camera, density) {
    const seen = composed(camera, this.scene.root);
    const origin = [44 * density, this.canvas.height - 44 * density];
    const length = (26 * density) / Math.hypot(seen[0], seen[4], seen[8]);
    Object.assign(pen, { font: `${12 * density}px sans-serif`, lineWidth: 1.5 * density });
    Object.assign(pen, { textAlign: "center", textBaseline: "middle" });
    ["#c22f3d", "#2a8a4a", "#0b6fb8"].forEach((color, axis) => {
      const at = (fraction) => origin.map((start, k) => start + fraction * length * seen[4 * k + axis]);
      pen.strokeStyle = pen.fillStyle = color;
      pen.beginPath();
      pen.moveTo(...origin);
      pen.lineTo(...at(1));
      pen.stroke();
      pen.fillText("xyz"[axis], ...at(1.3));
    });
  }
}
