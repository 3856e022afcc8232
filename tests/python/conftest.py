import itertools
import os
from functools import partial

import pytest
from hypothesis import HealthCheck, settings

import engines
import keylake
from support import PAIRS

os.environ.update(AWS_EC2_METADATA_DISABLED="true", SPARK_LOCAL_IP="127.0.0.1")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=[True, False], ids=["vectors", "rewrites"])
def vectors(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["flat", "partitioned"])
def partitioned(request):
    return request.param


@pytest.fixture
def new_table(tmp_path):
    """Makes tables in fresh folders, without fsync."""
    numbers = itertools.count()

    def make(schema=PAIRS, primary_key="id", **options):
        folder = tmp_path / f"table{next(numbers)}"
        return keylake.create(folder, schema, primary_key, **({"durable": False} | options))

    return make


@pytest.fixture
def make(new_table, vectors, partitioned):
    """As new_table, under each layout. A partitioned table is split by its last column."""

    def make(schema=PAIRS, primary_key="id", **options):
        partition_by = schema.names[-1] if partitioned else None
        return new_table(
            schema, primary_key, deletion_vectors=vectors, partition_by=partition_by, **options
        )

    return make


@pytest.fixture
def table(make):
    """An empty table (id*, v)."""
    return make()


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    session = engines.start_spark(tmp_path_factory.mktemp("spark"))
    yield session
    session.stop()


@pytest.fixture(
    params=[pytest.param("spark", marks=pytest.mark.spark), "duckdb", "polars", "delta_rs"]
)
def other_engine(request):
    """Reads a table's path with another engine."""
    read = getattr(engines, f"with_{request.param}")
    return partial(read, request.getfixturevalue("spark")) if request.param == "spark" else read
