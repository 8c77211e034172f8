// The race: a lane per node, with its states, its steps as cards, and arrows from cause to effect.

const STATE_HEIGHT = 19;
const RECORD_HEIGHT = 12;
const CHANNEL = 16; // between rows of cards, where arrows run
const BADGE = 11; // radius
const CARD_WIDTH = 250;
const CARD_LINES = 5;
const TIME_SHARE = 0.15; // of the axis, on either side of the race

designs.race = (option, figure, chart) => {
  const finding = figure.closest('section');
  const control = (name) => figure.querySelector(`[name=${name}]`);
  const lanes = option.yAxis[0].data;
  const steps = marksOf(option, 'step').map((mark, slot) => ({ ...mark, slot, number: mark.details[0], timed: mark.details[1] > 0 }));
  const states = ['state', 'faulty-state'].flatMap((name) => marksOf(option, name).map((mark) =>
    ({ ...mark, from: mark.from || -Infinity, to: mark.to || Infinity, look: name === 'state' ? LOOKS.calm : LOOKS.bad })));
  const tableRows = finding.querySelectorAll('.nearby tbody tr');
  const records = marksOf(option, 'record').map((mark) => ({ ...mark, tableRow: tableRows[mark.details[0]] }));
  const evidenceOf = (step) => finding.querySelectorAll('.steps details')[step.number - 1];

  lanes.forEach((lane, row) => control('node').add(new Option(lane, row)));
  [...new Set(records.map((record) => record.label))].sort().forEach((kind) => control('kind').add(new Option(kind)));
  control('spacing').disabled = !steps.some((step) => step.timed);

  chart.on('click', ({ seriesName, data }) => {
    if (seriesName === 'step') inspectStep(finding, evidenceOf(data.mark));
    if (seriesName === 'record') inspectRecord(finding, data.mark.tableRow);
  });

  return (width) => {
    const inLane = (mark) => ['', String(mark.row)].includes(control('node').value);
    const mentions = (element) => element.textContent.toLowerCase().includes(control('text').value.toLowerCase());
    for (const record of records) {
      record.tableRow.hidden = !(inLane(record) && ['', record.label].includes(control('kind').value) && mentions(record.tableRow));
    }
    for (const step of steps) step.faded = !mentions(evidenceOf(step));

    const margin = marginFor(lanes, width);
    const room = width - margin - 2;
    const scale = control('spacing').value === 'time' ? trueTime(steps, room) : byStep(steps, room);
    const shown = steps.filter(inLane);
    const shownLanes = lanes.map((label, row) => ({ label, row })).filter(inLane);
    const shownStates = states.filter((state) => inLane(state) && scale.at(state.to) > scale.min && scale.at(state.from) < scale.max);
    let bottom = 1;
    for (const lane of shownLanes) {
      const own = (mark) => mark.row === lane.row;
      bottom = layOutLane(lane, bottom, shown.filter(own), shownStates.filter(own), records.filter(own), scale);
    }
    const stepNumbered = (number) => shown.find((step) => step.number === number);
    const causes = marksOf(option, 'cause').map(({ details }) => details.map(stepNumbered)).filter((pair) => pair.every(Boolean));

    return {
      height: bottom + AXIS_HEIGHT,
      grid: { left: margin, right: 2, top: 0, bottom: AXIS_HEIGHT },
      xAxis: { ...option.xAxis[0], min: scale.min, max: scale.max, ...scale.axis },
      series: [
        painted('window', marksOf(option, 'window'), ({ from, to }, area, x) =>
          box(x(scale.at(from)), area.y, Math.max(x(scale.last(to)) - x(scale.at(from)), 2), area.height, { fill: 'var(--window)' }, 0)),
        painted('lane', shownLanes, (lane, area) => rowLabel(area, lane.label, lane.top, lane.height), { clip: false }),
        painted('state', shownStates, (state, area, x) =>
          bar(area, x(scale.at(state.from)), x(scale.at(state.to)), state.y, STATE_HEIGHT - 2, state.look, state.label), { describe: describeState }),
        painted('record', records.filter((record) => !record.tableRow.hidden), (record, area, x) =>
          box(x(scale.at(record.from)) - 1, record.y, 2, RECORD_HEIGHT - 4, { fill: 'var(--muted)', stroke: 'transparent', lineWidth: 4 }, 0),
        { describe: (record) => [...record.tableRow.cells].map((cell) => cell.textContent).join('\n') }),
        painted('cause', causes, ([cause, effect], area, x) => arrow(cause, effect, x)),
        painted('step', shown, paintStep, { describe: (step) => `${step.number}. ${step.label}` }),
        painted('times', scale.axis.show === false ? [steps] : [], paintStepTimes, { clip: false }),
      ].map((series, z) => ({ ...series, z })),
    };
  };
};

// byStep gives each step the same room, so that a millisecond shows beside an
// hour. Other times are placed in proportion between the steps around them.
function byStep(steps, room) {
  const cardWidth = Math.min(CARD_WIDTH, room / 2.2);
  const lead = 34;
  const unit = (room - lead - cardWidth) / Math.max(steps.length - 1, 1);
  const [min, max] = [-lead / unit, (room - lead) / unit];
  const stops = steps.filter((step) => step.timed);
  const [first, last] = [stops[0], stops.at(-1)];
  const towards = (edge, stop, time) => {
    const distance = Math.abs(time - stop.from);
    return stop.slot + (edge - stop.slot) * distance / (distance + Math.max((last.from - first.from) / 4, 1000));
  };
  function at(time) {
    if (!Number.isFinite(time) || !first) return Number.isFinite(time) ? 0 : time;
    const next = stops.findIndex((stop) => stop.from >= time);
    if (next < 0) return towards(max, last, time);
    if (next === 0) return towards(min, first, time);
    const [before, after] = [stops[next - 1], stops[next]];
    return before.slot + (after.slot - before.slot) * (time - before.from) / (after.from - before.from);
  }
  for (const step of steps) step.x = step.slot;
  return { at, last: () => last.slot, min, max, unit, cardWidth, axis: { type: 'value', show: false } };
}

function trueTime(steps, room) {
  const cardWidth = Math.min(CARD_WIDTH, room / 2.2);
  const span = Math.max(steps.at(-1).from - steps[0].from, 10);
  const unit = (room - cardWidth) / (span * (1 + TIME_SHARE));
  const min = steps[0].from - span * TIME_SHARE;
  for (const step of steps) step.x = step.from;
  return { at: (time) => time, last: (time) => time, min, max: min + room / unit, unit, cardWidth, axis: { name: `${isoTime(steps[0].from).slice(0, 10)}, UTC` } };
}

// stack puts each mark into the first row where it overlaps no other.
function stack(marks, startOf, endOf) {
  const rows = [];
  for (const mark of [...marks].sort((a, b) => startOf(a) - startOf(b) || 0)) {
    const row = rows.find((row) => endOf(row.at(-1)) <= startOf(mark));
    if (row) row.push(mark);
    else rows.push([mark]);
  }
  return rows;
}

// layOutLane gives each mark of a lane its y, and returns the lane's bottom.
function layOutLane(lane, top, steps, states, records, scale) {
  let y = top + 4;
  for (const row of stack(states, (state) => state.from, (state) => state.to)) {
    for (const state of row) state.y = y;
    y += STATE_HEIGHT;
  }
  const start = (step) => step.x * scale.unit;
  for (const row of stack(steps, start, (step) => start(step) + scale.cardWidth * 0.8)) {
    row.forEach((step, i) => {
      const free = (row[i + 1] ? start(row[i + 1]) : scale.max * scale.unit + BADGE) - start(step);
      step.width = Math.min(free - BADGE - 6, scale.cardWidth * 1.25);
      step.lines = wrap(step.label, step.width - BADGE - 9, CARD_LINES);
    });
    const height = Math.max(...row.map((step) => step.lines.length), 1) * LINE_HEIGHT + 9;
    for (const step of row) Object.assign(step, { y: y + CHANNEL, rowHeight: height });
    y += CHANNEL + height;
  }
  y += steps.length ? CHANNEL - 4 : 0;
  for (const record of records) record.y = y + 2;
  y = Math.max(y + (records.length ? RECORD_HEIGHT : 2), top + 24);
  Object.assign(lane, { top, height: y - top });
  return y;
}

function paintStep(step, area, x) {
  const [left, middle] = [x(step.x), step.y + BADGE + 1];
  const opacity = step.faded ? 0.25 : 1;
  const width = Math.max(...step.lines.map((line) => textWidth(line)), 0) + BADGE + 10;
  return group([
    box(left, step.y, width, Math.max(step.lines.length, 1) * LINE_HEIGHT + 9, { fill: 'var(--paper)', stroke: 'var(--muted)', lineDash: step.timed ? 'solid' : 'dashed', opacity }, 5),
    text(step.lines, left + BADGE + 4, step.y + 5, { verticalAlign: 'top', opacity }),
    box(left - BADGE, middle - BADGE, 2 * BADGE, 2 * BADGE, { fill: 'var(--ink)', opacity }, BADGE),
    text([String(step.number)], left, middle, { align: 'center', fill: 'var(--paper)', fontWeight: 'bold' }),
  ]);
}

// arrow runs in the channel beside the effect's row, clear of the cards.
function arrow(cause, effect, x) {
  const [from, to] = [x(cause.x) - 4, x(effect.x) - 4];
  const upward = cause.y > effect.y;
  const track = 2 * (cause.slot % 3);
  const channel = upward ? effect.y + effect.rowHeight + 4 + track : effect.y - CHANNEL + 3 + track;
  const tip = upward ? effect.y + 2 * BADGE + 1 : effect.y + 1;
  const base = tip + (upward ? 8 : -8);
  return group([
    polyline([[from, cause.y + BADGE], [from, channel], [to, channel], [to, base]], 'var(--accent)', { lineWidth: 1.5 }),
    polygon([[to, tip], [to - 4.5, base], [to + 4.5, base]], 'var(--accent)'),
  ]);
}

// paintStepTimes is the axis of byStep: each step's time, and how long after the last it came.
function paintStepTimes(steps, area, x) {
  const y = area.y + area.height;
  const parts = [polyline([[area.x, y], [area.x + area.width, y]], 'var(--muted)')];
  let previous;
  let free = -Infinity;
  for (const step of steps) {
    const sameDay = previous && isoTime(previous.from).slice(0, 10) === isoTime(step.from).slice(0, 10);
    const lines = !step.timed ? ['no time']
      : [isoTime(step.from).slice(11, 23), sameDay ? `+${duration(step.from - previous.from)}` : `${isoTime(step.from).slice(0, 10)} UTC`];
    const half = Math.max(...lines.map((line) => textWidth(line))) / 2;
    const at = x(step.x);
    if (at >= area.x && at <= area.x + area.width) {
      parts.push(polyline([[at, y], [at, y + 4]], 'var(--muted)'));
      if (at - half > free) {
        parts.push(text(lines, at, y + 7, { align: 'center', verticalAlign: 'top', fill: 'var(--muted)' }));
        free = at + half + 4;
      }
    }
    if (step.timed) previous = step;
  }
  return group(parts);
}

function describeState({ label, from, to }) {
  return [label, Number.isFinite(from) && `from ${isoTime(from)}`, Number.isFinite(to) && `until ${isoTime(to)}`].filter(Boolean).join('\n');
}

function inspect(finding, ...content) {
  const inspector = finding.querySelector('.inspector');
  inspector.replaceChildren(...content);
  inspector.scrollIntoView({ block: 'nearest' });
}

function inspectStep(finding, evidence) {
  const [summary, excerpt] = evidence.cloneNode(true).children;
  const heading = Object.assign(document.createElement('div'), { className: 'heading' });
  heading.append(...summary.children);
  inspect(finding, heading, excerpt);
}

function inspectRecord(finding, tableRow) {
  const table = document.createElement('table');
  table.append(tableRow.cloneNode(true));
  inspect(finding, table);
}
