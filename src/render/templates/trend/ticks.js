// The marks on the axes of a chart.
const [MINUTE, DAY] = [6e4, 864e5];
const [DAYS, MINUTES] = [{ day: "numeric", month: "short" }, { hour: "2-digit", minute: "2-digit" }];
const dateText = (time, parts) => new Date(time).toLocaleString("en-GB", { timeZone: "UTC", ...parts });

// At most about so many round values between `low` and `high`, each with its label.
function valueTicks(low, high, isLog, most) {
  const ticks = [];
  if (isLog) {
    const decades = Math.log10(high / low);
    for (let power = Math.floor(Math.log10(low)); power <= Math.log10(high); power += Math.ceil(decades / most)) {
      ticks.push(...(3 * decades > most + 1.5 ? [1] : [1, 2, 5]).map((times) => Number(`${times}e${power}`)));
    }
  } else {
    const power = 10 ** Math.floor(Math.log10((high - low) / most));
    const step = power * [1, 2, 5, 10].find((times) => times * power >= (high - low) / most);
    for (let at = 0; at <= most; at++) ticks.push(Number(((Math.ceil(low / step) + at) * step).toPrecision(12)));
  }
  const label = (value) => (Math.abs(value) >= 1e7 ? value.toExponential().replace("+", "") : String(value));
  return ticks.filter((value) => value >= low && value <= high).map((value) => [value, label(value)]);
}

// At most so many whole hours, days, months or years, each with its label.
function dateTicks(first, last, most) {
  const step = [1, 5, 15, 60, 180, 360, 720, 1440, 2880, 10080, 20160].find((it) => (last - first) / (it * MINUTE) <= most);
  if (step) {
    const times = Array.from({ length: most + 1 }, (_, at) => (Math.ceil(first / step / MINUTE) + at) * step * MINUTE);
    return times.filter((time) => time <= last).map((time) => [time, dateText(time, time % DAY ? MINUTES : DAYS)]);
  }
  const months = [1, 2, 3, 6, 12, 24, 60, 120].find((it) => (last - first) / (it * 30.4 * DAY) <= most) ?? 1200;
  const times = Array.from({ length: most + 13 }, (_, at) => Date.UTC(new Date(first).getUTCFullYear(), at * months));
  const parts = months < 12 ? { month: "short", year: "numeric" } : { year: "numeric" };
  return times.filter((time) => time >= first && time <= last).map((time) => [time, dateText(time, parts)]);
}
