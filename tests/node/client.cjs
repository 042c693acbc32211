// @clickhouse/client against `ddlq serve --http-listen`: URL TOKEN.

const assert = require("node:assert/strict");
const process = require("node:process");
const { createClient } = require("@clickhouse/client");

const [url, password] = process.argv.slice(2);
const WAITING = "SELECT entry, port, status FROM distributed_ddl_queue WHERE status != 'Finished' ORDER BY entry LIMIT 1";
const EXPECTED = [{ entry: "query-0000000005", port: 19003, status: "Inactive" }];

async function main() {
  for (const isOn of [false, true]) {
    const client = createClient({ url, password, compression: { request: isOn, response: isOn } });
    const ask = async (query, options) => (await client.query({ query, ...options })).json();
    assert.equal((await client.ping()).success, true);
    assert.equal((await client.ping({ select: true })).success, true);
    assert.deepEqual(await ask(WAITING, { format: "JSONEachRow" }), EXPECTED);

    const document = await ask(WAITING);
    assert.deepEqual(document.data, EXPECTED);
    assert.equal(document.meta[1].type, "Nullable(UInt16)");

    const query_params = { s: "'; --\\\t\n", l: ["a'b", "c"] };
    const typed = await ask("SELECT {s:String} AS s, {l:Array(String)} AS l", { format: "JSONEachRow", query_params });
    assert.deepEqual(typed, [query_params]);
    await assert.rejects(ask("SELECT * FROM nothing"), { code: "60", type: "UNKNOWN_TABLE" });
    await client.close();
  }
  process.stdout.write("all passed\n");
}

main();
