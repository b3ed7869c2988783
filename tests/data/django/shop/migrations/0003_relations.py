from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("shop", "0002_columns"), ("auth", "0001_initial")]
    operations = [
        migrations.CreateModel("Tag", [
            ("id", models.AutoField(primary_key=True)),
            ("name", models.CharField(max_length=20, unique=True)),
        ]),
        migrations.AddField("Order", "labels", models.ManyToManyField("shop.Tag")),
        migrations.AddField(
            "Order", "buyer", models.ForeignKey("auth.User", models.SET_NULL, null=True)),
    ]
