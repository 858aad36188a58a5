// A plugin for opencode, which tells aixgate when each tool call begins and ends.
import { connect } from "node:net";

// Resolves once the note is recorded. A label is never worth failing a tool call for.
const note = (text) =>
  new Promise((done) => {
    const socket = connect(process.env.AIXGATE_SOCKET ?? "");
    socket.on("data", () => socket.destroy());
    socket.on("error", done).on("close", done);
    socket.write(`${text.replaceAll("\n", " ")}\n`);
  }).catch(() => {});

export const AixgateLabels = async () => ({
  "tool.execute.before": ({ tool, callID }) => note(`${tool} ${callID}`),
  "tool.execute.after": () => note(""),
});
