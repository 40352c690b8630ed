// Creates the clock, the viewer and the charts, and starts the playback.

const scene = JSON.parse(document.getElementById("data").textContent);
const clock = new Clock(scene.times[0], scene.times.at(-1), scene.speed);
const viewer = new Viewer(document.getElementById("viewer"), scene, clock);
for (const figure of document.querySelectorAll("figure")) {
  new Chart(figure, JSON.parse(figure.dataset.chart), clock);
}
clock.show(clock.start);
clock.play(!matchMedia("(prefers-reduced-motion: reduce)").matches);
