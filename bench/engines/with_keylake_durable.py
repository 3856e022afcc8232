from engines import with_keylake


class Table(with_keylake.Table):
    durable = True
