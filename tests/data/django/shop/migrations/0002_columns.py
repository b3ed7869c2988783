from django.db import migrations, models
from django.utils import timezone


class Migration(migrations.Migration):
    dependencies = [("shop", "0001_initial")]
    operations = [
        migrations.RenameField("Order", "name", "title"),
        migrations.AlterField("Order", "title", models.CharField(max_length=80)),
        migrations.AlterField("Order", "id", models.BigAutoField(primary_key=True)),
        migrations.AddField("Order", "placed", models.DateTimeField(default=timezone.now)),
        migrations.RemoveField("Order", "remark"),
        migrations.AddIndex(
            "Order", models.Index(fields=["-placed", "title"], name="newest_orders")),
        migrations.AlterUniqueTogether("Order", {("title", "placed")}),
    ]
