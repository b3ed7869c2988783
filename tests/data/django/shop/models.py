from django.db import models
from django.utils import timezone


class Visit(models.Model):
    path = models.TextField()


class Label(models.Model):
    name = models.CharField(max_length=20, unique=True)


class Order(models.Model):
    id = models.BigAutoField(primary_key=True)
    title = models.CharField(max_length=80)
    quantity = models.IntegerField()
    placed = models.DateTimeField(default=timezone.now)
    buyer = models.ForeignKey("auth.User", models.SET_NULL, null=True)
    labels = models.ManyToManyField(Label)

    class Meta:
        indexes = [models.Index(fields=["-placed", "title"], name="newest_orders")]
        unique_together = [("title", "placed")]
