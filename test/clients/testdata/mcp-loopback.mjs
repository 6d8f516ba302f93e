// Puts a server that would listen on every interface on a free port of loopback, and prints its address.
import { Server } from "node:net";

const listen = Server.prototype.listen;
Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => console.log(`listening at 127.0.0.1:${this.address().port}`));
};
