from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("shop", "0003_relations")]
    operations = [migrations.RenameModel("Tag", "Label")]
