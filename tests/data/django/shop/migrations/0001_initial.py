from django.db import migrations, models


def fill(apps, _):
    for number in range(5):
        apps.get_model("shop", "Order").objects.create(name=f"order {number}", quantity=number)


class Migration(migrations.Migration):
    operations = [
        migrations.CreateModel("Visit", [
            ("id", models.AutoField(primary_key=True)),
            ("path", models.TextField()),
        ]),
        migrations.CreateModel("Order", [
            ("id", models.AutoField(primary_key=True)),
            ("name", models.CharField(max_length=20)),
            ("quantity", models.IntegerField()),
            ("remark", models.TextField(null=True, db_index=True)),
        ]),
        migrations.RunPython(fill, migrations.RunPython.noop),
    ]
