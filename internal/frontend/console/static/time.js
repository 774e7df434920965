// The server writes times in UTC, and only the browser knows the reader's zone and language.
const sameDay = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const otherDay = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
const otherYear = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export function localise(root) {
  const now = new Date();
  for (const element of root.querySelectorAll("time")) {
    const time = new Date(element.dateTime);
    const format = time.toDateString() === now.toDateString() ? sameDay : time.getFullYear() === now.getFullYear() ? otherDay : otherYear;
    element.textContent = format.format(time);
    element.title = time.toString();
  }
  for (const field of root.querySelectorAll("[data-moment]")) {
    const time = new Date(field.dataset.moment);
    if (!isNaN(time)) field.defaultValue = new Date(time - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
  }
}
