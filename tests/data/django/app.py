"""A small Django site. Both commands print its data as JSON.

app.py migrate DATABASE   migrates forwards, backwards and forwards again, under writes
app.py recover DATABASE   fails if a migration is due, and otherwise ends by writing
"""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlsplit

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction

CONTRIB = ["contenttypes", "auth", "admin", "sessions", "sites", "flatpages", "redirects"]


def configure(location):
    url = urlsplit(location)
    if url.scheme:
        database = {"ENGINE": "django.db.backends.postgresql", "NAME": url.path[1:],
                    "HOST": url.hostname, "PORT": url.port, "USER": url.username}
    else:
        database = {"ENGINE": "django.db.backends.sqlite3", "NAME": location}
    settings.configure(
        DATABASES={"default": database},
        INSTALLED_APPS=[f"django.contrib.{name}" for name in CONTRIB] + ["shop"],
        DEFAULT_AUTO_FIELD="django.db.models.AutoField", SECRET_KEY="test", USE_TZ=True, SITE_ID=1)
    django.setup()


def write():
    """Touches only what every version of the schema has. No write may fail."""
    with connection.cursor() as cursor:
        cursor.execute("UPDATE shop_order SET quantity = quantity + 1")
        cursor.execute("INSERT INTO shop_visit (path) VALUES ('/')")


def keep_writing(stop):
    while not stop.wait(0.02):
        write()
    connection.close()


@contextmanager
def writes_from_a_thread():
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        writer = pool.submit(keep_writing, stop)
        try:
            yield
        finally:
            stop.set()
        writer.result()


def write_before_begin(execute, sql, *rest):
    """On SQLite a second thread's writes would fail Django's transactions, replicated or not."""
    if sql == "BEGIN":
        write()
    return execute(sql, *rest)


def place_order(name):
    from django.contrib.auth.models import Permission, User
    from shop.models import Label, Order, Visit
    with transaction.atomic():
        user = User.objects.create(username=name)
        user.user_permissions.add(Permission.objects.get(codename="add_order"))
        order = Order.objects.create(title=name, quantity=1, buyer=user)
        order.labels.add(Label.objects.create(name=name))
        Visit.objects.create(path=f"/{name}")


def migrate(*where):
    call_command("migrate", *where, verbosity=0)


def main(command, location):
    configure(location)
    if command == "migrate":
        migrate("shop", "0001")
        with (connection.execute_wrapper(write_before_begin) if connection.vendor == "sqlite"
              else writes_from_a_thread()):
            migrate()
            place_order("first")
            migrate("shop", "0001")
            for app in ("contenttypes", "sessions", "sites"):
                migrate(app, "zero")
            migrate()
            place_order("second")
        call_command("dumpdata")
    else:
        migrate("--check")
        call_command("dumpdata")
        place_order("third")


if __name__ == "__main__":
    main(*sys.argv[1:])
