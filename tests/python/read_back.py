"""Has the ClickHouse engine read each N.FORMAT in a folder, and compares its values with those in N.expected."""

import sys
from pathlib import Path

from chdb import session

# These do not name their types, so a reader is told them.
WITHOUT_TYPES = {"JSONCompactEachRow", "RowBinary"}
# These have types of their own, which the engine converts.
WITH_OTHER_TYPES = {"Arrow", "ArrowStream", "Parquet"}

engine = session.Session()


def ask(sql, output_format="TabSeparatedWithNamesAndTypes"):
    return engine.query(sql, output_format).bytes().decode()


count = 0
for expected_file in sorted(Path(sys.argv[1]).glob("*.expected")):
    expected = expected_file.read_text()
    names, types = (line.split("\t") for line in expected.split("\n")[:2])
    structure = ", ".join(f"`{name}` {kind}" for name, kind in zip(names, types, strict=True))
    for file in expected_file.parent.glob(f"{expected_file.stem}.[A-Z]*"):
        file_format = file.suffix[1:]
        told = f", '{structure}'" if file_format in WITHOUT_TYPES | WITH_OTHER_TYPES else ""
        found = ask(f"SELECT * FROM file('{file}', {file_format}{told}) SETTINGS max_threads = 1")
        assert found == expected, f"{file.name}:\n{found}\nexpected:\n{expected}"
        count += 1
print(count, "files read back")
