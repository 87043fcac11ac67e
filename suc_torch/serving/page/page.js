const ANSWERS_KEPT = 20;
const MAX_SAMPLE_RATE = 48000;
const byId = (id) => document.getElementById(id);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
let hangUp = null;

function say(message, isFault = false) {
  byId("status").textContent = message;
  byId("status").classList.toggle("fault", isFault);
}

function dialogue() {
  return { context: byId("context").value, labels: byId("labels").value.trim() || null, explain: true };
}

// Only textContent is set, so nothing that was said can become markup.
function show(answer) {
  if (answer.detail) return say(answer.detail, true);
  const card = byId("answer").content.cloneNode(true);
  const write = (name, text) => { card.querySelector(`.${name}`).textContent = text; };
  const list = (name, rows) => rows.forEach((cells) => {
    const row = card.querySelector(`.${name}`).insertRow();
    cells.forEach((text) => { row.insertCell().textContent = text; });
  });
  write("label", answer.label);
  write("confidence", percent(answer.confidence));
  write("reason", answer.rejected ? `rejected: ${answer.reason.replaceAll("_", " ")}` : "");
  write("heard", `“${answer.text}”`);
  list("slots", answer.slots.map((slot) => [slot.name, slot.value]));
  list("alternatives", answer.alternatives.map((other) => [other.label, percent(other.confidence)]));
  list("nbest", answer.explanation.nbest.map((guess) => [guess.text, guess.score.toFixed(2)]));
  byId("answers").prepend(card);
  byId("answers").children[ANSWERS_KEPT]?.remove();
}

async function post(fields) {
  const body = new FormData();
  Object.entries({ ...fields, ...dialogue() }).forEach(([name, value]) => body.set(name, value ?? ""));
  say("Working…");
  try {
    const answer = await (await fetch("predict", { method: "POST", body })).json();
    say("");
    show(answer);
  } catch (error) {
    say(`The service did not answer: ${error.message}`, true);
  }
}

async function talk() {
  if (!navigator.mediaDevices) throw new Error("a browser allows it only on localhost or over HTTPS");
  const microphone = await navigator.mediaDevices.getUserMedia({ audio: { channelCount: 1 } });
  let audio = new AudioContext();
  if (audio.sampleRate > MAX_SAMPLE_RATE) {
    audio.close();
    audio = new AudioContext({ sampleRate: MAX_SAMPLE_RATE });
  }
  await audio.audioWorklet.addModule("page/microphone.js");
  const frames = new AudioWorkletNode(audio, "microphone", { numberOfOutputs: 0 });
  const address = new URL(`stream?encoding=pcm16&sample_rate=${audio.sampleRate}`, location.href);
  const socket = new WebSocket(address.href.replace(/^http/, "ws"));
  const send = (message) => socket.readyState === WebSocket.OPEN && socket.send(message);
  const sendDialogue = () => send(JSON.stringify(dialogue()));
  const stop = () => {
    if (hangUp !== stop) return;
    hangUp = null;
    send(JSON.stringify({ event: "stop" })); // The turn in progress still gets its answer.
    if (socket.readyState === WebSocket.CONNECTING) socket.close();
    microphone.getTracks().forEach((track) => track.stop());
    audio.close();
    byId("talk").textContent = "Talk";
    byId("talk").ariaPressed = "false";
    if (!byId("status").classList.contains("fault")) say("");
  };
  socket.onopen = () => {
    sendDialogue();
    audio.createMediaStreamSource(microphone).connect(frames);
    say("Listening. Pause after each request.");
  };
  socket.onmessage = (event) => show(JSON.parse(event.data));
  socket.onerror = () => say("The service refused the call. Is this site among its origins?", true);
  socket.onclose = stop;
  frames.port.onmessage = (event) => send(event.data);
  byId("context").onchange = byId("labels").onchange = sendDialogue;
  byId("talk").textContent = "Stop";
  byId("talk").ariaPressed = "true";
  hangUp = stop;
}

byId("talk").onclick = async ({ target }) => {
  if (hangUp) return hangUp();
  target.disabled = true;
  await talk().catch((error) => say(`No microphone: ${error.message}`, true));
  target.disabled = false;
};
byId("form").onsubmit = (event) => {
  event.preventDefault();
  post({ text: byId("text").value });
};
byId("file").onchange = ({ target }) => {
  if (target.files.length) post({ audio: target.files[0] });
  target.value = "";
};
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  if (event.dataTransfer.files.length) post({ audio: event.dataTransfer.files[0] });
};
