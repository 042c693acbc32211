CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = MySQL('127.0.0.1:1', 'd', 't', 'u', '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = MySQL('127.0.0.1:1', 'd', 't', 'u', '§', 1, 'UPDATE a = 1')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = MySQL('127.0.0.1:1', 'd', 't', 'u', concat('§', '§'))
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = MySQL(nc, password = '§', ssl_ca_pem = '§', ssl_cert_pem = '§', ssl_key_pem = '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = MySQL(nc, 'password' = '§', password = concat('§', '§'))
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = MySQL(nc, concat('pass', 'word') = '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = MySQL(nc, equals(password, '§'))
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = MySQL(nc, password == '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = PostgreSQL('127.0.0.1:1', 'd', 't', 'u', '§', 'public', sslrootcert_pem = '§', sslcert_pem = '§', sslkey_pem = '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = MaterializedPostgreSQL('127.0.0.1:1', 'd', 't', 'u', '§')
CREATE TABLE t ON CLUSTER c AS mysql('127.0.0.1:1', 'd', 't', 'u', '§')
CREATE TABLE t ON CLUSTER c AS postgresql(nc, table = 't', password = '§')
CREATE DATABASE d ON CLUSTER c ENGINE = MySQL('127.0.0.1:1', 'd', 'u', '§')
CREATE DATABASE d ON CLUSTER c ENGINE = PostgreSQL('127.0.0.1:1', 'd', 'u', '§', 'public', 1)
CREATE DATABASE d ON CLUSTER c ENGINE = MaterializedPostgreSQL(nc, password = '§', sslkey_pem = '§')
CREATE DATABASE d ON CLUSTER c ENGINE = Remote('127.0.0.1:1', 'd', 'u', '§')
CREATE DATABASE d ON CLUSTER c ENGINE = RemoteSecure(nc, password = '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = Remote('127.0.0.1:1', 'd', 't', 'u', '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = RemoteSecure('127.0.0.1:1', d.t, 'u', '§', rand())
CREATE TABLE t ON CLUSTER c AS remote('127.0.0.1:1', 'd.t', 'u', '§')
CREATE TABLE t ON CLUSTER c AS remote('127.0.0.1:1', d, t, 'u', '§', rand())
CREATE TABLE t ON CLUSTER c AS remote('127.0.0.1:1', '', 't', 'u', '§')
CREATE TABLE t ON CLUSTER c AS remote('127.0.0.1:1', numbers(3), 'u', '§')
CREATE TABLE t ON CLUSTER c AS remote('127.0.0.1:1', concat('d', 'b'), 't', '§', '§')
CREATE TABLE t ON CLUSTER c AS remote('127.0.0.1:1', currentDatabase(), 't', '§', '§')
CREATE TABLE t ON CLUSTER c AS remote('127.0.0.1:1', 'd', 't', user = 'u', password = '§')
CREATE TABLE t ON CLUSTER c AS remote('127.0.0.1:1', mysql('127.0.0.1:1', 'd', 't', 'u', '§'), 'u', '§')
CREATE TABLE t ON CLUSTER c AS remote(shards, 'd', 't', 'u', '§')
CREATE TABLE t ON CLUSTER c AS remoteSecure(nc, password = '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = MongoDB('127.0.0.1:1', 'd', 'c', 'u', '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = MongoDB('127.0.0.1:1', 'd', 'c', 'u', '§', 'tls=true&tlsCertificateKeyFilePassword=§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = MongoDB('mongodb://u:§@127.0.0.1:1/d', 'c')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = MongoDB('mongodb://u:§@127.0.0.1:1/d', 'c', '_id')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = MongoDB('mongodb://127.0.0.1:1/d?sslClientCertificateKeyPassword=§&authMechanismProperties=AWS_SESSION_TOKEN:§,OTHER:§', 'c')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = MongoDB(concat('mongodb://u:', '§', '@127.0.0.1:1/d'), 'c')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = MongoDB(nc, password = '§', uri = 'mongodb://u:§@127.0.0.1:1/d', options = 'TLSCERTIFICATEKEYFILEPASSWORD=§')
CREATE TABLE t ON CLUSTER c AS mongodb('127.0.0.1:1', 'd', 'c', 'u', '§', 'a Int8')
CREATE TABLE t ON CLUSTER c AS mongodb('mongodb://u:§@127.0.0.1:1/d', 'c', 'a Int8')
CREATE TABLE t ON CLUSTER c AS mongodb('127.0.0.1:1', 'd', 'c', 'u', '§', 'a Int8', options = 'authMechanismProperties=AWS_SESSION_TOKEN%3A§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = Redis('127.0.0.1:1', 0, '§', 4) PRIMARY KEY a
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = Redis(nc, password = '§') PRIMARY KEY a
CREATE TABLE t ON CLUSTER c AS redis('127.0.0.1:1', 'a', 'a Int8', 0, '§', 4)
CREATE TABLE t ON CLUSTER c AS redis(nc, password = '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = YTsaurus('http://127.0.0.1:1', '//p', '§')
CREATE TABLE t ON CLUSTER c AS ytsaurus('http://127.0.0.1:1', '//p', '§', 'a Int8')
CREATE TABLE t ON CLUSTER c AS ytsaurus(nc, oauth_token = '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = Elasticsearch('http://127.0.0.1:1', 'i', 'u', '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = Elasticsearch(nc, api_key = '§', bearer_token = '§', password = '§')
CREATE TABLE t ON CLUSTER c AS elasticsearch('http://127.0.0.1:1', 'i', 'u', '§')
CREATE TABLE t ON CLUSTER c AS elasticsearch('http://127.0.0.1:1', 'i', api_key = '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = BigQuery('p', 'd', 't', '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = BigQuery('p', 'd', 't', service_account_key = '§', base_url = 'http://127.0.0.1:1')
CREATE TABLE t ON CLUSTER c AS bigquery(nc, access_token = '§', client_secret = '§', refresh_token = '§', anything = '§')
CREATE TABLE t ON CLUSTER c AS bigquery(nc, '§')
CREATE TABLE t ON CLUSTER c AS bigquery('§', 'd', 't', project = 'p')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = ODBC('DSN=x;UID=u;PWD=§', 'd', 't')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = ODBC('§', 'd', 't')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = JDBC('jdbc:mysql://127.0.0.1:1/?user=§&password=§', 'd', 't')
CREATE TABLE t ON CLUSTER c AS jdbc('postgresql://§:§@127.0.0.1:1/§', 't')
CREATE TABLE t ON CLUSTER c AS odbc(nc, connection_settings = '§')
CREATE TABLE t ON CLUSTER c AS odbc(concat('DSN=', '§'), 't')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = S3('http://127.0.0.1:1/b/k', 'id', '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = S3('http://127.0.0.1:1/b/k', 'id', '§', 'CSV')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = S3('http://127.0.0.1:1/b/k', 'id', '§', '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = S3('http://127.0.0.1:1/b/k', 'id', '§', 'CSV', 'gzip')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = S3('http://127.0.0.1:1/b/k', 'id', '§', '§', 'CSV')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = S3('http://127.0.0.1:1/b/k', 'id', '§', '§', 'CSV', 'gzip')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = S3('http://127.0.0.1:1/b/k', 'id', '§', '§', 'CSV', 'gzip', 'hive')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = S3('http://127.0.0.1:1/b/k', 'CSV', '§', '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = S3('http://127.0.0.1:1/b/k', 'NOSIGN', '§', '§', 'CSV')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = S3('http://127.0.0.1:1/b/k', headers('X-A' = '§'), 'id', '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = S3('http://127.0.0.1:1/b/k', 'CSV', extra_credentials(role_arn = 'arn', role_session_name = '§', external_id = '§', other = '§'))
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = S3('http://127.0.0.1:1/b/k', format = 'CSV', '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = S3('http://§:§@127.0.0.1:1/b/k', 'CSV')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = S3('http://§@127.0.0.1:1/b/k', 'CSV')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = S3('http://127.0.0.1:1/b/k?X-Amz-Credential=§&X-Amz-Signature=§&X-Amz-Security-Token=§&X-Amz-Date=§', 'CSV')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = S3('http://127.0.0.1:1/b/k?AWSAccessKeyId=§&Expires=§&Signature=§', 'CSV')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = GCS('http://127.0.0.1:1/b/k?GoogleAccessId=§&X-Goog-Signature=§&X-Goog-Date=§', 'CSV')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = S3('http://127.0.0.1:1/b/k?x-amz-date=§&x-goog-date=§', 'CSV')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = S3('http://127.0.0.1:1/b/k?sig=§', 'CSV')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = S3('http://127.0.0.1:1/b/k?%73ig=§', 'CSV')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = S3(concat('http://127.0.0.1:1/', '§'), 'CSV')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = S3(nc, secret_access_key = '§', session_token = '§', external_id = '§', role_session_name = '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = GCS(nc, google_adc_client_secret = '§', google_adc_refresh_token = '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = S3(nc, url = 'http://§:§@127.0.0.1:1/b?X-Amz-Signature=§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = S3(nc, '§', format = concat('§', 'x'), concat('a', 'b') = '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = S3Queue('http://127.0.0.1:1/b/k', 'id', '§', 'CSV') SETTINGS mode = 'ordered', after_processing_move_secret_access_key = '§'
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = COSN('http://127.0.0.1:1/b/k', 'id', '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = OSS('http://127.0.0.1:1/b/k', 'id', '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = Hudi('http://127.0.0.1:1/b/k', 'id', '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = DeltaLake('http://127.0.0.1:1/b/k', 'id', '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = Iceberg('http://127.0.0.1:1/b/k', 'id', '§') SETTINGS storage_catalog_credential = '§', storage_auth_header = '§', storage_aws_access_key_id = '§', storage_aws_secret_access_key = '§', storage_aws_role_session_name = '§'
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = PaimonS3('http://127.0.0.1:1/b/k', 'id', '§')
CREATE TABLE t ON CLUSTER c AS s3('http://127.0.0.1:1/b/k', 'id', '§', 'CSV', 'a Int8')
CREATE TABLE t ON CLUSTER c AS s3('http://127.0.0.1:1/b/k', 'id', '§', '§', 'CSV', 'a Int8', 'gzip')
CREATE TABLE t ON CLUSTER c AS s3('http://127.0.0.1:1/b/k', 'id', '§', 'CSV', 'a Int8', 'gzip')
CREATE TABLE t ON CLUSTER c AS s3('http://127.0.0.1:1/b/k', 'id', '§', structure = 'a Int8', session_token = '§')
CREATE TABLE t ON CLUSTER c AS s3('http://127.0.0.1:1/b/k', 'csvKeyId', '§', '§')
CREATE TABLE t ON CLUSTER c AS s3('http://127.0.0.1:1/b/k', 'id', concat('§', '§'), 'CSV')
CREATE TABLE t ON CLUSTER c AS gcs('http://127.0.0.1:1/b/k', 'id', '§')
CREATE TABLE t ON CLUSTER c AS cosn('http://127.0.0.1:1/b/k', 'id', '§')
CREATE TABLE t ON CLUSTER c AS oss('http://127.0.0.1:1/b/k', 'id', '§')
CREATE TABLE t ON CLUSTER c AS paimon('http://127.0.0.1:1/b/k', 'id', '§')
CREATE TABLE t ON CLUSTER c AS s3Cluster('c', 'http://127.0.0.1:1/b/k', 'id', '§', '§', 'CSV')
CREATE TABLE t ON CLUSTER c AS s3Cluster('c', nc, secret_access_key = '§')
CREATE TABLE t ON CLUSTER c AS hudiCluster('c', 'http://127.0.0.1:1/b/k', 'id', '§')
CREATE TABLE t ON CLUSTER c AS deltaLakeS3Cluster('c', 'http://127.0.0.1:1/b/k', 'id', '§')
CREATE TABLE t ON CLUSTER c AS icebergCluster('c', 'http://127.0.0.1:1/b/k', 'id', '§')
CREATE DATABASE d ON CLUSTER c ENGINE = S3('http://127.0.0.1:1/b/k', 'id', '§')
CREATE DATABASE d ON CLUSTER c ENGINE = S3('http://127.0.0.1:1/b/k', 'id', '§', '§', '§')
CREATE DATABASE d ON CLUSTER c ENGINE = DataLakeCatalog('http://§:§@127.0.0.1:1/v1', 'id', '§')
CREATE DATABASE d ON CLUSTER c ENGINE = DataLakeCatalog('http://127.0.0.1:1') SETTINGS catalog_type = 'rest', catalog_credential = '§', auth_header = '§'
CREATE DATABASE d ON CLUSTER c ENGINE = DataLakeCatalog('http://127.0.0.1:1') SETTINGS aws_access_key_id = '§', aws_secret_access_key = '§', aws_external_id = '§', aws_role_session_name = '§'
CREATE DATABASE d ON CLUSTER c ENGINE = DataLakeCatalog('http://127.0.0.1:1') SETTINGS onelake_client_secret = '§', onelake_bearer_token = '§', onelake_refresh_token = '§'
CREATE DATABASE d ON CLUSTER c ENGINE = DataLakeCatalog('http://127.0.0.1:1') SETTINGS dlf_access_key_id = '§', dlf_access_key_secret = '§', google_adc_client_secret = '§', google_adc_refresh_token = '§'
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = AzureBlobStorage('http://127.0.0.1:1/acc', 'box', 'p', 'acc', '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = AzureBlobStorage('http://127.0.0.1:1/acc', 'box', 'p', 'acc', '§', 'CSV', 'gzip')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = AzureBlobStorage('AccountName=a;AccountKey=§;BlobEndpoint=http://127.0.0.1:1/a', 'box', 'p', 'CSV')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = AzureBlobStorage('BlobEndpoint=http://127.0.0.1:1/a;SharedAccessSignature=sv=§&sp=§&sig=§', 'box', 'p')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = AzureBlobStorage('BlobEndpoint=http://127.0.0.1:1/a?sv=§&sig=§', 'box', 'p')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = AzureBlobStorage('http://127.0.0.1:1/acc?sv=§&sig=§', 'box', 'p')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = AzureBlobStorage('http://127.0.0.1:1/acc/box/p', '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = AzureBlobStorage(nc, account_key = '§', connection_string = 'AccountKey=§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = AzureBlobStorage(nc, storage_account_url = 'http://127.0.0.1:1/a?sv=§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = AzureBlobStorage(concat('AccountKey=', '§'), 'box', 'p')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = AzureBlobStorage('http://127.0.0.1:1/acc', 'box', 'p', extra_credentials(client_id = '§', tenant_id = '§'))
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = AzureQueue('http://127.0.0.1:1/acc', 'box', 'p', 'acc', '§', 'CSV') SETTINGS after_processing_move_connection_string = 'AccountName=a;AccountKey=§;SharedAccessSignature=§'
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = IcebergAzure('http://127.0.0.1:1/acc', 'box', 'p', 'acc', '§')
CREATE TABLE t ON CLUSTER c AS azureBlobStorage('http://127.0.0.1:1/acc/box/p', '§')
CREATE TABLE t ON CLUSTER c AS azureBlobStorage('http://127.0.0.1:1/acc', 'box', 'p', 'acc', '§', 'CSV', 'auto', 'a Int8')
CREATE TABLE t ON CLUSTER c AS azureBlobStorage(nc, account_key = '§', anything = '§')
CREATE TABLE t ON CLUSTER c AS azureBlobStorageCluster('c', 'http://127.0.0.1:1/acc', 'box', 'p', 'acc', '§')
CREATE TABLE t ON CLUSTER c AS deltaLakeAzureCluster('c', 'http://127.0.0.1:1/acc/box/p', '§')
CREATE TABLE t ON CLUSTER c AS paimonAzure('AccountName=a;AccountKey=§', 'box', 'p')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = URL('http://u:§@127.0.0.1:1/p', CSV)
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = URL('http://u:§@§@127.0.0.1:1/p', CSV)
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = URL('http://u:§/§@127.0.0.1:1/p', CSV)
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = URL('http://u:§ §@127.0.0.1:1/p', CSV)
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = URL('http://127.0.0.1:1/b/k?X-Amz-Signature=§&sig=§', CSV)
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = URL('http://127.0.0.1:1/b/k?password=§&token=§', CSV)
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = URL('http://127.0.0.1:1/b/k', CSV, headers('Authorization' = '§', 'X-A' = '§'))
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = URL('http://127.0.0.1:1/b/k', CSV, headers('§'))
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = URL(concat('http://127.0.0.1:1/', '§'), CSV)
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = URL(nc, url = 'http://u:§@127.0.0.1:1/p', format = concat('§', 'x'), headers('X-A' = '§'))
CREATE TABLE t ON CLUSTER c AS url('http://u:§@127.0.0.1:1/p', 'CSV', 'a Int8', headers('X-A' = concat('§', '§')))
CREATE TABLE t ON CLUSTER c AS urlCluster('c', 'http://u:§@127.0.0.1:1/p', 'CSV')
CREATE DATABASE d ON CLUSTER c ENGINE = URL('http://u:§@127.0.0.1:1/')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = Kafka SETTINGS kafka_broker_list = '127.0.0.1:1', kafka_sasl_password = '§'
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = Kafka(nc, kafka_sasl_password = '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = Kafka(nc, concat('a', 'b') = '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = Kafka('127.0.0.1:1', 't', 'g', 'CSV', kafka_sasl_password = '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = Kafka SETTINGS format_avro_schema_registry_url = 'http://§:§@127.0.0.1:1/'
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = NATS(nc, nats_password = '§', nats_token = '§', nats_credentials = '§', nats_credential_file = '§', nats_server_list = '§', nats_url = 'nats://u:§@127.0.0.1:1')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = RabbitMQ(nc, rabbitmq_password = '§', rabbitmq_address = 'amqp://u:§@127.0.0.1:1/')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = ArrowFlight('127.0.0.1:1', 'set', 'u', '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = ExternalDistributed('MySQL', '127.0.0.1:1', 'd', 't', 'u', '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = NoSuchEngine('§', k = '§')
CREATE DATABASE d ON CLUSTER c ENGINE = MaterializedMySQL('127.0.0.1:1', 'd', 'u', '§')
CREATE DATABASE d ON CLUSTER c ENGINE = NoSuchEngine('§', k = '§')
CREATE TABLE t ON CLUSTER c AS MYSQL('§', '§')
CREATE TABLE t ON CLUSTER c AS noSuchFunction('§', '§')
CREATE TABLE t ON CLUSTER c AS arrowFlight('127.0.0.1:1', 'set', 'u', '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = MergeTree ORDER BY a SETTINGS disk = disk(type = 's3', name = 'n', endpoint = 'http://127.0.0.1:1/§', access_key_id = '§', secret_access_key = '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = MergeTree ORDER BY a SETTINGS disk = disk(type = 'encrypted', key = '§', path = '§', disk = disk(type = 'local', path = '§'))
ALTER TABLE t ON CLUSTER c MODIFY SETTING disk = disk(type = 'azure_blob_storage', account_name = '§', account_key = '§')
ALTER TABLE t ON CLUSTER c MODIFY SETTING kafka_sasl_password = '§'
ALTER DATABASE d ON CLUSTER c MODIFY SETTING catalog_credential = '§'
ALTER TABLE t ON CLUSTER c DELETE WHERE a = 1 SETTINGS s3_base = 'http://§:§@127.0.0.1:1/?X-Amz-Date=§', url_base = '§:§@127.0.0.1:1'
CREATE DATABASE d ON CLUSTER c ENGINE = Backup('d', S3('http://127.0.0.1:1/b/k', 'id', '§'))
CREATE DATABASE d ON CLUSTER c ENGINE = Backup('d', S3(nc, 'f', secret_access_key = '§', extra_credentials(external_id = '§')))
CREATE DATABASE d ON CLUSTER c ENGINE = Backup('d', AzureBlobStorage('http://127.0.0.1:1/acc', 'box', 'p', 'acc', '§'))
CREATE DATABASE d ON CLUSTER c ENGINE = Backup('d', '§')
BACKUP TABLE t ON CLUSTER c TO S3('http://127.0.0.1:1/b/k', 'id', '§')
BACKUP TABLE t ON CLUSTER c TO S3('http://127.0.0.1:1/b/k', '§')
BACKUP TABLE t ON CLUSTER c TO S3('http://127.0.0.1:1/b/k', '§', '§', '§')
BACKUP TABLE t ON CLUSTER c TO S3(nc, 'f', '§', session_token = '§')
BACKUP TABLE t ON CLUSTER c TO Disk('b', 'f.zip') SETTINGS base_backup = S3('http://127.0.0.1:1/b/k', 'id', '§')
BACKUP TABLE t ON CLUSTER c TO AzureBlobStorage('AccountName=a;AccountKey=§', 'box', 'p')
RESTORE TABLE t ON CLUSTER c FROM AzureBlobStorage('http://127.0.0.1:1/acc', 'box', 'p', 'acc', '§')
RESTORE TABLE t ON CLUSTER c FROM NoSuchPlace('§')
BACKUP TABLE t ON CLUSTER c TO Disk('§', '§', '§')
ALTER TABLE t ON CLUSTER c UPDATE s = encrypt('aes-256-gcm', '§', '§', '§', '§') WHERE 1
ALTER TABLE t ON CLUSTER c UPDATE s = decrypt('aes-256-ofb', s, unhex('§')) WHERE 1
ALTER TABLE t ON CLUSTER c UPDATE s = tryDecrypt('aes-256-ofb', s, '§') WHERE 1
ALTER TABLE t ON CLUSTER c UPDATE s = aes_encrypt_mysql('aes-256-ofb', s, '§', '§') WHERE 1
ALTER TABLE t ON CLUSTER c UPDATE s = AES_DECRYPT_MYSQL('aes-256-ofb', s, '§') WHERE 1
ALTER TABLE t ON CLUSTER c UPDATE s = aes_decrypt_mysql('aes-256-ofb', s, '§') WHERE 1
ALTER TABLE t ON CLUSTER c UPDATE s = ENCRYPT('aes-256-ofb', s, '§') WHERE 1
ALTER TABLE t ON CLUSTER c UPDATE s = HMAC('sha256', s, '§') WHERE 1
ALTER TABLE t ON CLUSTER c UPDATE s = hmac('sha256', s, '§', '§') WHERE 1
ALTER TABLE t ON CLUSTER c UPDATE s = ipcryptEncrypt(s, '§') WHERE 1
ALTER TABLE t ON CLUSTER c UPDATE s = ipcryptDecrypt(s, unhex('§')) WHERE 1
ALTER TABLE t ON CLUSTER c UPDATE s = ipcryptPrefixEncrypt(s, '§') WHERE 1
ALTER TABLE t ON CLUSTER c UPDATE s = ipcryptPrefixDecrypt(s, '§') WHERE 1
ALTER TABLE t ON CLUSTER c UPDATE s = a IN (SELECT a FROM s3('http://127.0.0.1:1/b/k', 'id', '§')) WHERE 1
CREATE FUNCTION f ON CLUSTER c AS x -> decrypt('aes-256-ofb', x, '§')
CREATE TABLE t ON CLUSTER c (a Int8, s String DEFAULT encrypt('aes-256-ofb', '§', '§')) ENGINE = Memory
CREATE MATERIALIZED VIEW v ON CLUSTER c REFRESH EVERY 1 HOUR ENGINE = MySQL('127.0.0.1:1', 'd', 't', 'u', '§') AS SELECT * FROM postgresql('127.0.0.1:1', 'd', 't', 'u', '§')
CREATE VIEW v ON CLUSTER c AS SELECT database FROM mysql('127.0.0.1:1', 'd', 't', 'u', '§')
CREATE ROW POLICY p ON CLUSTER c ON t USING s = decrypt('aes-256-ofb', s, '§') TO ALL
INSERT INTO FUNCTION s3('http://127.0.0.1:1/b/k', 'id', '§', 'CSV') SELECT 1
CREATE DICTIONARY d ON CLUSTER c (a UInt64) PRIMARY KEY a SOURCE(MYSQL(HOST '127.0.0.1' PORT 1 USER 'u' PASSWORD '§' SSL_CA_PEM '§' SSL_CERT_PEM '§' SSL_KEY_PEM '§')) LAYOUT(FLAT()) LIFETIME(0)
CREATE DICTIONARY d ON CLUSTER c (a UInt64) PRIMARY KEY a SOURCE(POSTGRESQL(PASSWORD '§' SSLROOTCERT_PEM '§' SSLCERT_PEM '§' SSLKEY_PEM '§' REPLICA(HOST '127.0.0.1' PORT 1 PASSWORD '§'))) LAYOUT(FLAT()) LIFETIME(0)
CREATE DICTIONARY d ON CLUSTER c (a UInt64) PRIMARY KEY a SOURCE(CLICKHOUSE(NAME nc PASSWORD concat('§', '§'))) LAYOUT(FLAT()) LIFETIME(0)
CREATE DICTIONARY d ON CLUSTER c (a UInt64) PRIMARY KEY a SOURCE(CASSANDRA(HOST '127.0.0.1' PORT 1 SSL_KEY_PASSPHRASE '§')) LAYOUT(FLAT()) LIFETIME(0)
CREATE DICTIONARY d ON CLUSTER c (a UInt64) PRIMARY KEY a SOURCE(MONGODB(URI 'mongodb://u:§@127.0.0.1:1/d' OPTIONS 'tlsCertificateKeyFilePassword=§')) LAYOUT(FLAT()) LIFETIME(0)
CREATE DICTIONARY d ON CLUSTER c (a UInt64) PRIMARY KEY a SOURCE(ODBC(CONNECTION_STRING '§' TABLE 't')) LAYOUT(FLAT()) LIFETIME(0)
CREATE DICTIONARY d ON CLUSTER c (a UInt64) PRIMARY KEY a SOURCE(JDBC(DATASOURCE '§' TABLE 't')) LAYOUT(FLAT()) LIFETIME(0)
CREATE DICTIONARY d ON CLUSTER c (a UInt64) PRIMARY KEY a SOURCE(YTSAURUS(HTTP_PROXY_URLS 'http://127.0.0.1:1' OAUTH_TOKEN '§')) LAYOUT(FLAT()) LIFETIME(0)
CREATE DICTIONARY d ON CLUSTER c (a UInt64) PRIMARY KEY a SOURCE(HTTP(URL 'http://u:§@127.0.0.1:1/p' FORMAT 'CSV' CREDENTIALS(USER 'u' PASSWORD '§'))) LAYOUT(FLAT()) LIFETIME(0)
CREATE DICTIONARY d ON CLUSTER c (a UInt64) PRIMARY KEY a SOURCE(HTTP(URL 'http://127.0.0.1:1/b/k?X-Amz-Signature=§' FORMAT 'CSV')) LAYOUT(FLAT()) LIFETIME(0)
CREATE DICTIONARY d ON CLUSTER c (a UInt64) PRIMARY KEY a SOURCE(HTTP(URL concat('http://127.0.0.1:1/', '§') FORMAT 'CSV')) LAYOUT(FLAT()) LIFETIME(0)
CREATE DICTIONARY d ON CLUSTER c (a UInt64) PRIMARY KEY a SOURCE(HTTP(NAME nc ENDPOINT 'http://u:§@127.0.0.1:1/p')) LAYOUT(FLAT()) LIFETIME(0)
CREATE DICTIONARY d ON CLUSTER c (a UInt64) PRIMARY KEY a SOURCE(HTTP(URL 'http://127.0.0.1:1/b/k' FORMAT 'CSV' HEADERS(HEADER(NAME '§' VALUE '§') HEADER(NAME '§' VALUE '§')))) LAYOUT(FLAT()) LIFETIME(0)
CREATE NAMED COLLECTION nc ON CLUSTER c AS host = '§', anything = '§' NOT OVERRIDABLE, other = '§' OVERRIDABLE
ALTER NAMED COLLECTION nc ON CLUSTER c SET user = '§', anything = '§' DELETE other
CREATE USER u ON CLUSTER c IDENTIFIED BY '§'
CREATE USER u ON CLUSTER c IDENTIFIED WITH plaintext_password BY '§'
CREATE USER u ON CLUSTER c IDENTIFIED WITH sha256_password BY '§', bcrypt_password BY '§', double_sha1_password BY '§', scram_sha256_password BY '§'
CREATE USER u ON CLUSTER c IDENTIFIED WITH sha256_hash BY '§' SALT '§'
CREATE USER u ON CLUSTER c IDENTIFIED WITH scram_sha256_hash BY '§' SALT '§'
CREATE USER u ON CLUSTER c IDENTIFIED WITH double_sha1_hash BY '§'
CREATE USER u ON CLUSTER c IDENTIFIED WITH bcrypt_hash BY '§'
ALTER USER u ON CLUSTER c ADD IDENTIFIED BY '§' VALID UNTIL '2030-01-01', BY '§'
ALTER USER u ON CLUSTER c SETTINGS format_avro_schema_registry_url = 'http://§:§@127.0.0.1:1/'
CREATE SETTINGS PROFILE p ON CLUSTER c SETTINGS s3_base = 'http://§@127.0.0.1:1/' MIN 'http://§@127.0.0.1:1/' MAX 'http://§@127.0.0.1:1/'
CREATE ROLE r ON CLUSTER c SETTINGS url_base = 'http://127.0.0.1:1/?Signature=§'
SET custom_d = disk(type = 's3', endpoint = '§')
SYSTEM UNLOCK SNAPSHOT 'x' FROM S3('http://127.0.0.1:1/b/k', 'id', '§')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = TimeSeries DATA ENGINE = MySQL('127.0.0.1:1', 'd', 't', 'u', '§')
CREATE EXTERNAL TABLE t ON CLUSTER c STORED AS PARQUET LOCATION 's3://b/k' OPTIONS ('aws.secret_access_key' '§', 'aws.region' 'eu')
CREATE DICTIONARY d ON CLUSTER c (a UInt64) PRIMARY KEY a SOURCE(CLICKHOUSE(QUERY 'SELECT a FROM mysql(\'127.0.0.1:1\', \'d\', \'t\', \'u\', \'§\')')) LAYOUT(FLAT()) LIFETIME(0)
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = S3('http://127.0.0.1:1/b/k', 'auto', '§', 'CSV')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = URL('http://127.0.0.1:1/p?api-key=§&§&page=1', CSV)
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = Log COMMENT 'DSN=a; Uid = b; Pwd = §,§;§; Port=1'
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = Log COMMENT 'DSN=a;Pwd={§;Port=§};Uid=b'
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = HDFS('hdfs://u:§@127.0.0.1:1/a|hdfs://§@127.0.0.1:2/a', 'CSV')
CREATE TABLE t ON CLUSTER c AS remote('127.0.0.1:1', 'd', 't', 'u', '§' || '§')
BACKUP TABLE t ON CLUSTER c TO Disk('b', 'f.zip') SETTINGS password = '§'
ALTER TABLE t ON CLUSTER c UPDATE s = encrypt(CASE WHEN a THEN 'aes-256-ofb' ELSE 'aes-128-ofb' END, s, '§') WHERE 1
CREATE VIEW v ON CLUSTER c AS SELECT decrypt(mode AS m, s, '§') FROM t
CREATE TABLE t ON CLUSTER c AS mysql(CASE WHEN 1 THEN '127.0.0.1:1' END, 'd', 't', 'u', '§')
CREATE DATABASE d ON CLUSTER c PARALLEL WITH CREATE TABLE d.t ON CLUSTER c (a Int8) ENGINE = MySQL('127.0.0.1:1', 'd', 't', 'u', '§')
CREATE TABLE d.t ON CLUSTER c (a Int8) ENGINE = Log PARALLEL WITH CREATE DATABASE d ON CLUSTER c ENGINE = PostgreSQL('127.0.0.1:1', 'd', 'u', '§', 'public')
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = URL('http://u:§/x://y@127.0.0.1:1/p', CSV)
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = URL('http://u:§\x40127.0.0.1:1/p', CSV)
CREATE TABLE t ON CLUSTER c (a Int8) ENGINE = RabbitMQ SETTINGS rabbitmq_address = 'u:§@127.0.0.1:1/v'
CREATE VIEW v ON CLUSTER c AS SELECT map('user', 'u', 'password', '§')
