from .author_records import Records as Records
