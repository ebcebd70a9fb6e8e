// All text reaches the page as text nodes. The policy in page.html forbids parsing a string as HTML.

const byId = (id) => document.getElementById(id);
const log = byId("log");
let messages = [];
let key = ""; // Kept only while the page is open.
let running = null; // The AbortController of the reply that is being written.

function add(parent, tag, className, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

function showError(message) {
  byId("error").textContent = message;
  byId("error").hidden = !message;
}

function setRunning(controller) {
  running = controller;
  byId("send").hidden = controller !== null;
  byId("stop").hidden = controller === null;
}

async function request(path, options = {}) {
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(path, { ...options, headers });
  const needsKey = response.status === 401;
  byId("login").hidden = !needsKey;
  byId("compose").hidden = needsKey;
  byId(needsKey ? "key" : "message").focus();
  if (response.ok) return response;
  throw new Error(needsKey && !key ? "" : (await response.json()).error.message);
}

async function connect() {
  try {
    byId("model").textContent = (await (await request("v1/models")).json()).data[0].id;
    showError("");
  } catch (error) {
    showError(error.message);
  }
}

async function* chunksOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let unread = ""; ; ) {
    const { value, done } = await reader.read();
    if (done) throw new Error("the server closed the connection");
    const events = (unread + value).split("\n\n");
    unread = events.pop();
    for (const event of events) {
      if (event === "data: [DONE]") return;
      const chunk = JSON.parse(event.slice("data: ".length));
      if (chunk.error) throw new Error(chunk.error.message);
      yield chunk;
    }
  }
}

// Times are in milliseconds since the message was sent.
function describeSpeed({ tokens, first, last, note }) {
  const rate = tokens > 1 && last > first && `${((1000 * (tokens - 1)) / (last - first)).toFixed(1)} tokens/s`;
  return [rate, `first token after ${first.toFixed(0)} ms`, `${tokens} tokens`, note].filter(Boolean).join(" · ");
}

async function send(content) {
  const conversation = messages;
  const question = add(log, "div", "user text", content);
  const answer = add(log, "div", "assistant");
  const details = Object.assign(add(answer, "details", ""), { hidden: true, open: true });
  add(details, "summary", "", "Reasoning");
  const [thought, text] = [add(details, "div", "thought"), add(answer, "div", "text")];
  const speedLine = add(answer, "div", "speed", "Waiting for the model…");
  log.scrollTop = log.scrollHeight;

  const asked = { role: "user", content };
  const body = JSON.stringify({ messages: [...conversation, asked], stream: true, stream_options: { include_usage: true } });
  const speed = { tokens: 0 };

  // Once for each frame, since a fast model writes tokens faster than a long text can be laid out.
  let unshown = { thought: "", text: "" };
  let frame = null;
  function draw() {
    const follows = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    if (unshown.thought) details.hidden = false;
    thought.append(unshown.thought);
    text.append(unshown.text);
    speedLine.textContent = describeSpeed(speed);
    if (follows) log.scrollTop = log.scrollHeight;
    unshown = { thought: "", text: "" };
    frame = null;
  }

  const start = performance.now();
  showError("");
  setRunning(new AbortController());
  try {
    const response = await request("v1/chat/completions", { method: "POST", body, signal: running.signal });
    for await (const { choices: [choice], usage } of chunksOf(response)) {
      if (choice?.delta.role) continue;
      if (choice) {
        speed.last = performance.now() - start;
        speed.first ??= speed.last;
        if (choice.finish_reason === "length") speed.note = "the context is full";
        unshown.thought += choice.delta.reasoning_content ?? "";
        unshown.text += choice.delta.content ?? "";
      }
      // A chunk is about one token, until the last gives the count.
      speed.tokens = usage ? usage.completion_tokens : speed.tokens + 1;
      frame ??= requestAnimationFrame(draw);
    }
  } catch (error) {
    speed.note = "stopped";
    if (!running.signal.aborted) showError(error.message);
  }
  cancelAnimationFrame(frame);
  setRunning(null);

  if (speed.tokens > 0) {
    draw();
    conversation.push(asked, { role: "assistant", content: text.textContent });
  } else {
    // A message that got no reply goes back into the box.
    question.remove();
    answer.remove();
    byId("message").value ||= content;
  }
}

byId("compose").addEventListener("submit", (event) => {
  event.preventDefault();
  const content = byId("message").value;
  if (running || !content.trim()) return;
  byId("message").value = "";
  send(content);
});
byId("message").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  byId("compose").requestSubmit();
});
byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  key = byId("key").value.trim();
  connect();
});
byId("stop").addEventListener("click", () => running?.abort());
byId("clear").addEventListener("click", () => {
  running?.abort();
  messages = [];
  log.replaceChildren();
  showError("");
  byId("message").focus();
});
connect();
