// Draws the plots as SVG at their actual width, so that their text keeps its size.

const MARGIN = { left: 62, right: 12, top: 8, bottom: 40 };
const RAMP = ["#3b2a6b", "#33598c", "#26838e", "#2aab80", "#7ccd58", "#ecdf3c"];
const RAMP_STEPS = 30;

function append(parent, tag, attributes = {}, text = "") {
  const space = tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
  const element = parent.appendChild(document.createElementNS(space, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

function formatted(value, digits) {
  if (value === null) return "–";
  const rounded = Number(value.toPrecision(digits)), size = Math.abs(rounded);
  const text = size && (size < 1e-3 || size >= 1e6) ? rounded.toExponential() : `${rounded}`;
  return text.replace(/^-/, "−");
}

/** About `count` round numbers between `low` and `high`. */
function ticks([low, high], count) {
  const rough = (high - low) / count, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= 0.75 * rough);
  const first = Math.ceil(low / step - 1e-9), last = Math.floor(high / step + 1e-9);
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
}

function rangeOf(values, margin) {
  const known = values.filter((value) => value !== null);
  const low = known.reduce((a, b) => Math.min(a, b), known[0] ?? 0);
  const high = known.reduce((a, b) => Math.max(a, b), low);
  const isFlat = high - low <= 1e-4 * Math.abs(high);
  const padding = isFlat ? 0.05 * Math.abs(high) || 1 : margin * (high - low);
  return [low - padding, high + padding];
}

function rampColor(step) {
  const along = (step / RAMP_STEPS) * (RAMP.length - 1);
  const below = Math.min(Math.floor(along), RAMP.length - 2);
  const channel = (stop, k) => parseInt(RAMP[stop].substr(1 + 2 * k, 2), 16);
  const mixed = (k) => channel(below, k) + (along - below) * (channel(below + 1, k) - channel(below, k));
  return `rgb(${[0, 1, 2].map(mixed).map(Math.round)})`;
}

class Chart {
  constructor(figure, chart, clock) {
    Object.assign(this, { chart, clock, hidden: new Set(), svg: figure.querySelector("svg") });
    const legend = figure.querySelector(".legend");
    this.noise = 1e-9 * chart.series.flatMap(({ y }) => y).reduce((most, y) => Math.max(most, Math.abs(y)), 0);
    this.isStatic = chart.series.some(({ t }) => !t);
    this.readouts = chart.field || this.isStatic ? [] : chart.series.map((series) => this.addKey(legend, series));
    if (chart.timed) {
      figure.classList.add("timed");
      this.svg.onclick = this.svg.onpointermove = (event) => {
        if (event.type !== "click" && !event.buttons) return;
        const along = event.clientX - this.svg.getBoundingClientRect().left;
        const fraction = (along - this.x(clock.start)) / (this.x(clock.end) - this.x(clock.start));
        clock.scrub(clock.start + (fraction * (clock.end - clock.start) || 0));
      };
    }
    this.draw();
    clock.watch(() => (this.isVisible || !clock.playing) && this.follow());
    new ResizeObserver(() => {
      if (this.svg.clientWidth !== this.width) requestAnimationFrame(() => this.draw());
    }).observe(figure);
    new IntersectionObserver((entries) => {
      this.isVisible = entries.at(-1).isIntersecting;
      this.follow();
    }).observe(figure);
  }

  addKey(legend, series) {
    const key = append(legend, "button", { type: "button", title: "show or hide" });
    append(key, "i").style.background = series.color;
    append(key, "span", {}, series.name);
    key.onclick = () => {
      if (!this.hidden.delete(series)) this.hidden.add(series);
      key.setAttribute("aria-pressed", !this.hidden.has(series));
      this.draw();
    };
    return append(key, "output", { "aria-live": "off" });
  }

  draw() {
    const { svg, chart } = this;
    this.shown = chart.series.filter((series) => !this.hidden.has(series));
    svg.replaceChildren();
    this.drawAxes();
    if (chart.field) this.drawField();
    for (const limit of chart.limits) {
      append(svg, "path", { class: "limit", stroke: limit.color, d: this.line(this.corners(limit)) });
    }
    const drawn = [];
    for (const { x, t, y, color } of this.shown) {
      const d = this.line(y.map((value, row) => [(x ?? t)[row], value]));
      if (chart.field) append(svg, "path", { d, class: "series", stroke: "#fff", style: "stroke-width:4" });
      // Symmetric limbs give identical curves, so dashes let all their colours show.
      const points = y.map((value, row) => [this.x((x ?? t)[row]), this.y(value)]);
      const isNear = ([u, v], row) => Math.hypot(u - points[row][0], v - points[row][1]) < 1;
      const covered = drawn.filter((other) => other.length === points.length && other.every(isNear)).length;
      drawn.push(points);
      const dashes = covered ? `5 ${5 * covered}` : "none";
      append(svg, "path", { d, class: "series", stroke: color, "stroke-dasharray": dashes });
    }
    if (this.isStatic) return;
    this.cursor = chart.timed && append(svg, "line", { class: "cursor", y1: MARGIN.top, y2: this.bottom });
    this.dots = this.shown.map(({ color }) => append(svg, "circle", { r: 3.5, fill: color, stroke: "#fff" }));
    this.follow();
  }

  /** A limit is a horizontal line at `y`, a vertical one at `x`, or the box of ±x and ±y. */
  corners({ x, y }) {
    if (x === null) return this.xRange.map((end) => [end, y]);
    if (y === null) return this.yRange.map((end) => [x, end]);
    return [[-x, -y], [x, -y], [x, y], [-x, y], [-x, -y]];
  }

  line(points) {
    let pen = "M";
    const steps = points.map(([x, y]) => {
      const step = x === null || y === null ? "" : `${pen}${this.x(x).toFixed(1)} ${this.y(y).toFixed(1)}`;
      pen = step ? "L" : "M";
      return step;
    });
    return steps.join("");
  }

  drawAxes() {
    const { svg, chart, shown } = this;
    const { left, top } = MARGIN;
    this.width = svg.clientWidth;
    const plotWidth = Math.max(this.width - left - MARGIN.right, 50);
    let plotHeight = 190;
    if (chart.field) {
      // One scale for both axes, if their units agree.
      const [xEnds, yEnds] = ["x", "y"].map((k) => rangeOf([...chart.field[k], ...shown[0][k]], 0.02));
      const [wide, tall] = [xEnds, yEnds].map(([low, high]) => high - low);
      const aspect = chart.field.to_scale ? tall / wide : 0.8;
      plotHeight = plotWidth * Math.min(Math.max(aspect, 0.6), 1.1);
      const grown = ([low, high], factor) => {
        const padding = chart.field.to_scale ? ((Math.max(factor, 1) - 1) * (high - low)) / 2 : 0;
        return [low - padding, high + padding];
      };
      this.xRange = grown(xEnds, (aspect * plotWidth) / plotHeight);
      this.yRange = grown(yEnds, plotHeight / (aspect * plotWidth));
    } else {
      const bounds = (k) => chart.limits.flatMap((limit) => (limit[k] === null ? [] : [-limit[k], limit[k]]));
      const xs = [...shown.flatMap(({ x, t }) => x ?? t), ...bounds("x")];
      const ys = [...shown.flatMap(({ y }) => y), ...bounds("y")];
      this.xRange = chart.timed ? rangeOf([this.clock.start, this.clock.end], 0) : rangeOf(xs, 0.06);
      this.yRange = rangeOf([...ys, ...(chart.from_zero ? [0] : [])], 0.06);
      if (chart.from_zero) this.yRange = [0, 1.05 * this.yRange[1]];
    }
    const bottom = (this.bottom = top + plotHeight), right = (this.right = left + plotWidth);
    const scale = ([low, high], start, length) => (value) => start + (length * (value - low)) / (high - low);
    this.x = scale(this.xRange, left, plotWidth);
    this.y = scale(this.yRange, bottom, -plotHeight);
    svg.setAttribute("height", bottom + MARGIN.bottom + (chart.field ? 52 : 0));
    for (const tick of ticks(this.xRange, Math.max(plotWidth / 70, 3))) {
      const x = this.x(tick);
      append(svg, "line", { class: "gridline", x1: x, x2: x, y1: top, y2: bottom });
      append(svg, "text", { x, y: bottom + 15, "text-anchor": "middle" }, formatted(tick, 6));
    }
    for (const tick of ticks(this.yRange, 5)) {
      const y = this.y(tick);
      append(svg, "line", { class: "gridline", x1: left, x2: right, y1: y, y2: y });
      append(svg, "text", { x: left - 5, y: y + 4, "text-anchor": "end" }, formatted(tick, 6));
    }
    append(svg, "rect", { class: "frame", x: left, y: top, width: plotWidth, height: plotHeight });
    const label = { class: "axis", "text-anchor": "middle" };
    append(svg, "text", { ...label, x: left + plotWidth / 2, y: bottom + 32 }, chart.x_label);
    append(svg, "text", { ...label, transform: `translate(11 ${top + plotHeight / 2}) rotate(-90)` }, chart.y_label);
  }

  /** A coloured cell for each value, and the colour scale below the plot. */
  drawField() {
    const { svg } = this;
    const { x, y, values, top, label } = this.chart.field;
    const wide = (x[1] - x[0]) / values.length, tall = (y[1] - y[0]) / values[0].length;
    const cells = Array(RAMP_STEPS + 1).fill("");
    values.forEach((column, i) =>
      column.forEach((value, j) => {
        if (value === null) return;
        const outline = [[i, j], [i + 1, j], [i + 1, j + 1], [i, j + 1]];
        const step = Math.round(RAMP_STEPS * Math.min(Math.max(value / top, 0), 1));
        cells[step] += `${this.line(outline.map(([u, v]) => [x[0] + u * wide, y[0] + v * tall]))}Z`;
      }),
    );
    const length = this.right - MARGIN.left, width = length / cells.length, bar = this.bottom + 44;
    cells.forEach((d, step) => {
      const paint = { fill: rampColor(step), "shape-rendering": "crispEdges" };
      if (d) append(svg, "path", { ...paint, d, class: "cells" });
      append(svg, "rect", { ...paint, x: MARGIN.left + step * width, y: bar, width, height: 9 });
    });
    for (const tick of ticks([0, top], 4)) {
      const at = { x: MARGIN.left + (length * tick) / top, y: bar + 23, "text-anchor": "middle" };
      append(svg, "text", at, formatted(tick, 6));
    }
    append(svg, "text", { x: MARGIN.left + length / 2, y: bar + 40, "text-anchor": "middle" }, label);
  }

  /** Moves the cursor, the dots and the legend's numbers to the clock's instant. */
  follow() {
    if (this.isStatic) return;
    const { time } = this.clock;
    const nearest = ({ t }) => {
      const row = indexBefore(t, time);
      return row + (t[row + 1] - time < time - t[row]);
    };
    for (const end of this.cursor ? ["x1", "x2"] : []) this.cursor.setAttribute(end, this.x(time));
    this.shown.forEach((series, index) => {
      const row = nearest(series), dot = this.dots[index];
      dot.setAttribute("cx", this.x((series.x ?? series.t)[row]));
      dot.setAttribute("cy", this.y(series.y[row]));
      dot.setAttribute("visibility", series.y[row] === null ? "hidden" : "visible");
    });
    this.readouts.forEach((readout, index) => {
      const series = this.chart.series[index];
      const value = series.y[nearest(series)];
      readout.value = formatted(value && (Math.abs(value) < this.noise ? 0 : value), 3);
    });
  }
}
