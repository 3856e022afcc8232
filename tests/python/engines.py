"""Other engines, each as a function from a table's path and an optional predicate to its rows."""

import importlib.resources
import re

import deltalake
import duckdb
import polars as pl
import pyarrow as pa

from support import REPOSITORY


def start_spark(folder):
    from pyspark.sql import SparkSession

    jars = [
        str(jar)
        for jar in (REPOSITORY / "build" / "jars").glob("*.jar")
        if re.match("delta-|unitycatalog-", jar.name)
    ]
    assert jars, "`make jars` fetches Delta's jars for Spark"
    settings = {
        "spark.jars": ",".join(jars),
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.warehouse.dir": str(folder),
        "spark.databricks.delta.snapshotPartitions": "1",
    }
    return SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()


def with_spark(spark, path, where="true"):
    return spark.read.format("delta").load(path).where(where).toArrow()


def with_duckdb(path, where="true"):
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    [extension] = importlib.resources.files("duckdb_extension_delta").rglob("*.duckdb_extension")
    connection.load_extension(str(extension))
    return connection.execute(f"from delta_scan(?) where {where}", [path]).to_arrow_table()


def with_polars(path, where="true"):
    return pl.scan_delta(path).filter(pl.sql_expr(where)).collect().to_arrow()


def with_delta_rs(path, where="true"):
    query = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(path))
    return pa.table(query.execute(f"select * from t where {where}").read_all())
