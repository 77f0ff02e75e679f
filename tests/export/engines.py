"""Running exported SQL and C on the rows of a frame."""

import io
import re
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sklearn_ftrl.export._c import _literal
from sklearn_ftrl.export._sql_dialects import quote

TABLE = 'new "rows"; --'


def run_duckdb(query, frame):
    with pytest.importorskip("duckdb").connect() as database:
        database.register(TABLE, frame)
        return database.sql(query).df()


def run_sqlite(query, frame):
    with closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql(TABLE, database, index=False)
        return pd.read_sql(query, database)


@contextmanager
def postgresql():
    """Start a server of our own on loopback, and yield a function like `run_sqlite`."""
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    if not folders:
        pytest.skip("It needs Debian's package postgresql.")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    with tempfile.TemporaryDirectory() as home:
        # The server refuses to run as root.
        user = "postgres" if Path(home).stat().st_uid == 0 else None
        if user:
            shutil.chown(home, user)

        def call(program, *arguments, text=None):
            done = subprocess.run(
                [folders[-1] / program, *arguments], input=text, user=user, cwd=home,
                capture_output=True, encoding="utf-8",
            )  # fmt: skip
            assert not done.returncode, done.stderr[:1000]
            return done.stdout

        def run(query, frame):
            types = {"f": "float8", "i": "bigint", "b": "boolean", "M": "timestamptz"}
            columns = ", ".join(
                f"{quote(n)} {types.get(frame[n].dtype.kind, 'text')}" for n in frame
            )
            script = (
                f"CREATE TEMP TABLE {quote(TABLE)} ({columns});\n"
                f"COPY {quote(TABLE)} FROM STDIN CSV;\n"
                f"{frame.to_csv(index=False, header=False)}\\.\n{query};\n"
            )
            login = "-h", "127.0.0.1", "-p", port, "-U", "test", "-d", "postgres"
            rows = call(
                "psql", *login, "-qX", "--csv", "-v", "ON_ERROR_STOP=1", text=script
            )
            return pd.read_csv(io.StringIO(rows))

        call(
            "initdb",
            "-D",
            "data",
            "-U",
            "test",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        )
        settings = f"-h 127.0.0.1 -p {port} -k {home} -c jit=off -c timezone=UTC"
        call("pg_ctl", "-D", "data", "-l", "log", "-o", settings, "-w", "start")
        try:
            yield run
        finally:
            call("pg_ctl", "-D", "data", "-m", "immediate", "stop")


def run_c(source, frame, folder, compiler="gcc"):
    """Return each row's outputs, and what the function returns or else 0."""
    if not shutil.which(compiler):
        pytest.skip(f"It needs {compiler}.")
    by_name = {_literal(name): frame[name] for name in frame}
    fields = re.findall(r'^    (double|const char \*) ?\w+; /\* (".*")', source, re.M)
    cells = [_cells(by_name[name], kind == "double") for kind, name in fields]
    rows = [", ".join(row) for row in zip(*cells, strict=True)]
    if not fields:
        rows = [
            "{" + ", ".join(map(_literal, row)) + "}" for row in frame.to_numpy().tolist()
        ]
    call = "model_predict(rows + i, outputs)"
    (folder / "main.c").write_text(f"""{source}
        #include <stdio.h>
        static const model_row rows[] = {{{", ".join(f"{{{row}}}" for row in rows)}}};
        int main(void) {{
            double outputs[100];
            for (int i = 0; i < {len(rows)}; i++) {{
                printf("%d", {call if "int model_predict" in source else f"({call}, 0)"});
                for (int k = 0; k < model_n_outputs; k++) printf(" %.17g", outputs[k]);
                puts("");
            }}
        }}
""")
    flags = "-std=c99", "-O1", "-Wall", "-Wextra", "-pedantic", "-Werror"
    subprocess.run(
        [compiler, *flags, "main.c", "-o", "main", "-lm"], cwd=folder, check=True
    )
    printed = np.loadtxt(io.BytesIO(subprocess.check_output(folder / "main")), ndmin=2)
    return printed[:, 1:], printed[:, 0].astype(int)


def _cells(column, is_number):
    if column.dtype.kind == "M":
        column = (
            pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
        ).dt.total_seconds()
    if is_number:
        return list(map(_literal, column.astype(float).tolist()))
    return ["0" if pd.isna(cell) else _literal(str(cell)) for cell in column]
