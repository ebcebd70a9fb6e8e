// Elements, numbers and colours for code. All that comes from the model is put in as text, never as markup.

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

const span = (className, ...children) => element("span", className, ...children);

const countText = (count) => count.toLocaleString("en-US");
const counted = (count, noun) => `${countText(count)} ${noun}${count === 1 ? "" : "s"}`;

function scaledText(amount, units) {
  let unit = 0;
  for (; amount >= 999.5 && unit + 1 < units.length; unit++) amount /= 1000;
  return `${unit === 0 || amount >= 100 ? Math.round(amount) : amount.toPrecision(3)} ${units[unit]}`;
}

const timeText = (seconds) => scaledText(seconds * 1e9, ["ns", "µs", "ms", "s"]);
const bytesText = (bytes) => scaledText(bytes, ["B", "kB", "MB", "GB"]);
// In billions a second.
const rateText = (amount, seconds) => (amount > 0 && seconds > 0 ? (amount / seconds / 1e9).toFixed(1) : "–");
const fileName = (path) => path.slice(path.lastIndexOf("/") + 1);

// A cell with a bar behind its text.
function meter(className, share, text) {
  const cell = span(`${className} meter`, text);
  cell.style.setProperty("--share", `${100 * share}%`);
  return cell;
}

// Gives a function from a line to its pieces. Each rule is named after the CSS class for what it matches.
function highlighter(rules) {
  const longestLine = 1000;
  const groups = Object.entries(rules).map(([name, rule]) => `(?<${name}>${rule.source})`);
  const pattern = new RegExp(groups.join("|"), "g");
  return (whole) => {
    const line = whole.length > longestLine ? `${whole.slice(0, longestLine)}…` : whole;
    const pieces = span("");
    let end = 0;
    for (const match of line.matchAll(pattern)) {
      const rule = Object.keys(rules).find((name) => match.groups[name] !== undefined);
      pieces.append(line.slice(end, match.index), span(rule, match[0]));
      end = match.index + match[0].length;
    }
    pieces.append(line.slice(end));
    return pieces;
  };
}

const quotedText = /"(?:[^"\\]|\\.)*"/;
const numberText = /\b\d[\w.]*/;

const highlightPython = highlighter({
  comment: /#.*/,
  string: new RegExp(`${quotedText.source}|'(?:[^'\\\\]|\\\\.)*'`),
  keyword: /\b(?:and|as|class|def|elif|else|for|from|if|import|in|is|lambda|not|or|raise|return|while|with)\b/,
  name: /\b(?:self|None|True|False)\b/,
  number: numberText,
});

const highlightIr = highlighter({
  string: quotedText,
  name: /%\d+/,
  keyword: /(?<=\d = )[a-z_]\w*|(?<=^ *)[a-z]+\b/,
  comment: /\b[a-z]+\d*\[[^\]]*\]/,
});

const highlightCpp = highlighter({
  comment: /\/\/.*/,
  string: quotedText,
  keyword: /#include|\b(?:auto|const|constexpr|else|for|if|namespace|return|using|void|WOOTZ_KERNEL)\b/,
  name: /\bk\d+_\w+/,
  number: numberText,
});
