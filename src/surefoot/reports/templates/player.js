const perCent = (share, digits = 0) => `${(100 * share).toFixed(digits)} %`;
const colourOf = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

function candidateRow({ label, note, chance, odds, played }) {
  const bar = element("span", "bar", perCent(odds ?? chance, odds === null ? 0 : 1));
  bar.style.setProperty("--share", odds ?? chance);
  const row = element("li", played ? "played" : "", element("span", "", label), bar, element("b", "", played ? "played" : ""));
  if (note) row.append(element("small", "", note));
  row.title = `Its chance of being played was ${perCent(chance)}`;
  return row;
}

function caption(decision) {
  if (!decision) return "No decision was recorded.";
  const { step, count, candidates } = decision;
  if (count === 1) return `Decided at step ${step + 1}, with no other candidate on record.`;
  const shown = candidates[0].odds === null ? "being played" : "success, by the chooser";
  const listed = candidates.length < count ? `${candidates.length} of ${count}` : count;
  return `Decided at step ${step + 1}: ${listed} candidates, and each one's chance of ${shown}.`;
}

function player(root, reels) {
  const part = (selector) => root.querySelector(selector);
  const [scrubber, play, picture, canvas] = ["input", ".play", "img", ".stage canvas"].map(part);
  const [stage, lens, timeline] = [painter(canvas), painter(part(".lens")), painter(part(".timeline canvas"), true)];
  const tabs = [...root.querySelectorAll(".reels button")];
  let reel, timer;

  function show() {
    const index = scrubber.valueAsNumber;
    const frame = reel.frames[index];
    const decision = reel.decisions[frame.decision];
    if (reel.bounds) {
      const marks = reel.frames.slice(0, index + 1).flatMap((each) => each.marks);
      const shapes = [...reel.backdrop, ...marks, ...frame.shapes, ...(decision?.shapes ?? [])];
      stage(reel.bounds, shapes);
      if (decision?.lens) lens(decision.lens, shapes);
    }
    if (frame.picture) picture.src = frame.picture;
    part(".caption").textContent = caption(decision);
    part(".candidates").replaceChildren(...(decision?.candidates ?? []).map(candidateRow));
    part(".state").textContent = frame.text;
    const ending = index === reel.frames.length - 1 ? `, which ends in ${reel.outcome}` : "";
    part(".step").textContent = `Step ${frame.step + 1} of ${reel.steps}${ending}`;
    showOdds(frame.step);
  }

  function showOdds(now) {
    const stated = reel.forecasts.filter(([step]) => step <= now);
    const alarm = stated.find(([, odds]) => odds < reel.threshold);
    const odds = stated.length ? `Stated odds of success: ${perCent(stated.at(-1)[1])}` : "";
    part(".odds").textContent = alarm ? `${odds}. The alarm sounded at step ${alarm[0] + 1}` : odds;
    part(".odds").classList.toggle("alarmed", Boolean(alarm));
    if (!reel.forecasts.length) return;
    const last = Math.max(reel.steps - 1, 1);
    const curve = [...reel.forecasts, [last, reel.forecasts.at(-1)[1]]].map(([step, odds]) => [step, 1 - odds]);
    const level = 1 - reel.threshold;
    timeline([0, -0.06, last, 1], [
      ["area", [[curve[0][0], 1], ...curve, [last, 1]], `${colourOf("blue")}22`],
      ["line", curve, colourOf("blue"), 2],
      ...(reel.threshold === null ? [] : [["line", [[0, level], [last, level]], colourOf("red"), 1]]),
      ["line", [[now, 0], [now, 1]], colourOf("ink"), 1],
    ]);
  }

  function pause() {
    clearTimeout(timer);
    play.textContent = "Play";
  }

  function run() {
    const [now, next] = reel.frames.slice(scrubber.valueAsNumber);
    if (!next) return pause();
    timer = setTimeout(() => (scrubber.stepUp(), show(), run()), (1000 * (next.step - now.step)) / reel.fps);
  }

  function choose(index) {
    pause();
    reel = reels[index];
    tabs.forEach((tab, each) => tab.setAttribute("aria-pressed", each === index));
    [scrubber.max, scrubber.value] = [reel.frames.length - 1, 0];
    [canvas.hidden, picture.hidden] = [!reel.bounds, !reel.frames[0].picture];
    part(".stage").hidden = canvas.hidden && picture.hidden;
    part(".timeline canvas").hidden = !reel.forecasts.length;
    const [left, top, right, bottom] = reel.bounds ?? [0, 0, 1, 1];
    canvas.style.height = reel.elastic ? `${3.4 * bottom}rem` : "";
    part(".lens").hidden = !Object.values(reel.decisions).some((decision) => decision.lens);
    root.classList.toggle("wide", part(".stage").hidden || reel.elastic || right - left > 1.25 * (bottom - top));
    show();
  }

  play.onclick = () => {
    if (play.textContent === "Pause") return pause();
    if (scrubber.value === scrubber.max) scrubber.value = 0;
    play.textContent = "Pause";
    show();
    run();
  };
  scrubber.oninput = () => (pause(), show());
  tabs.forEach((tab, index) => (tab.onclick = () => choose(index)));
  choose(0);
}
