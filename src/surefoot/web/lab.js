const [form, results, verdict] = ["form", "#results", "#verdict"].map((name) => document.querySelector(name));
const paintCourse = painter(document.querySelector("#course"));
const paintStrips = painter(document.querySelector("#strips"), true);
const rest = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const CHART_EVERY = 900; // milliseconds, while the curve is unfinished
let working = false;

function setting() {
  const knobs = [...form.querySelectorAll(".knob")].map((knob) => [knob.name, knob.valueAsNumber]);
  return JSON.stringify({ way: form.way.value, horizon: form.horizon.valueAsNumber, knobs: Object.fromEntries(knobs) });
}

async function ask(route, body) {
  const reply = await fetch(route, { method: "POST", headers: { "Content-Type": "application/json" }, body });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

function showCourses(view) {
  verdict.textContent = view.verdict;
  for (const [id, texts] of Object.entries(view.readouts)) {
    document.querySelectorAll(`#${id} dd`).forEach((cell, index) => (cell.textContent = texts[index]));
  }
  paintCourse(view.course.bounds, view.course.shapes);
  paintStrips(view.strips.bounds, view.strips.shapes);
}

// Shows one setting, and gives up as soon as the controls have moved on.
async function show(wanted) {
  const view = await ask("courses", wanted);
  if (view.waiting) {
    results.dataset.state = "waiting";
    verdict.textContent = "Training the critic, which takes a minute or two. The other ways play meanwhile.";
    await rest(200);
    return false;
  }
  showCourses(view);
  for (let drawn = performance.now(); wanted === setting(); ) {
    results.dataset.state = "sweeping";
    const { complete } = await ask("curve", wanted);
    if (wanted !== setting() || (!complete && performance.now() - drawn < CHART_EVERY)) continue;
    const figures = Object.entries(await ask("charts", wanted));
    await Promise.all(figures.map(([id, figure]) => chart(document.querySelector(`#${id}-chart`), figure)));
    if (complete) return wanted === setting();
    drawn = performance.now();
  }
  return false;
}

// One request is under way at a time, and the next is for the controls as they then are.
async function update() {
  for (const slider of form.querySelectorAll("input")) {
    slider.previousElementSibling.value = slider.valueAsNumber.toFixed(slider.matches(".knob") ? 2 : 0);
  }
  document.querySelector("#says").textContent = form.way.selectedOptions[0].dataset.says;
  results.dataset.state = "playing";
  if (working) return;
  working = true;
  try {
    while (!(await show(setting())));
    results.dataset.state = "done";
  } catch (error) {
    console.error(error);
    results.dataset.state = "failed";
    verdict.textContent = `The lab gave no result (${error.message}). Is it still running?`;
  }
  working = false;
}

form.oninput = update;
update();
