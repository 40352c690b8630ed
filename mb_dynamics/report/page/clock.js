// The time that the whole page shows, and the playback bar that controls it.

const SPEEDS = [0.01, 0.03, 0.1, 0.25, 0.5, 1, 2, 5, 20];

/** The last index at which the ascending `values` do not exceed `value`, or 0. */
function indexBefore(values, value) {
  let low = 0;
  for (let high = values.length; high - low > 1; ) {
    const middle = (low + high) >> 1;
    if (values[middle] <= value) low = middle;
    else high = middle;
  }
  return low;
}

class Clock {
  constructor(start, end, speed) {
    Object.assign(this, { start, end, time: start, playing: false, listeners: [] });
    for (const id of ["play", "time", "now", "speed"]) {
      this[`${id}Control`] = document.getElementById(id);
    }
    for (const each of SPEEDS) this.speedControl.add(new Option(`${each}×`, each));
    this.speedControl.value = SPEEDS[indexBefore(SPEEDS, 1.4 * speed)];
    this.playControl.onclick = () => this.play(!this.playing);
    this.timeControl.oninput = () => this.scrub(start + this.timeControl.value * (end - start));
    this.playControl.disabled = this.timeControl.disabled = end === start;
  }

  watch(listener) {
    this.listeners.push(listener);
  }

  scrub(time) {
    this.play(false);
    this.show(time);
  }

  show(time) {
    const duration = this.end - this.start;
    this.time = Math.min(Math.max(time, this.start), this.end);
    this.timeControl.value = duration && (this.time - this.start) / duration;
    this.nowControl.value = `${this.time.toFixed(duration < 0.1 ? 5 : 3)} s`;
    for (const listener of this.listeners) listener(this.time);
  }

  play(playing) {
    this.playing = playing && this.end > this.start;
    this.playControl.textContent = this.playing ? "Pause" : "Play";
    cancelAnimationFrame(this.request);
    let before;
    const tick = (now) => {
      const elapsed = (Math.min(now - (before ?? now), 200) / 1000) * this.speedControl.value;
      before = now;
      this.show(this.start + ((this.time - this.start + elapsed) % (this.end - this.start)));
      this.request = requestAnimationFrame(tick);
    };
    if (this.playing) this.request = requestAnimationFrame(tick);
  }
}
